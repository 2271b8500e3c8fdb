"""The scripts in agents/scripts, run briefly."""

import json
import re
import subprocess
import sys

import pytest
from paths import ROOT

from solitaire_agents import evaluate, load_agent
from solitaire_agents.cli.options import assignments
from solitaire_agents.storage.weights import SHIPPED
from solitaire_env import Rules

pytestmark = pytest.mark.heavy
SCRIPTS = ROOT / "agents/scripts"
PLAIN = {"play_out": 1, "sample_share": 1}
GRAPH_DEFAULTS_OF_THE_CARDS = {
    "fortress-of-mercy": PLAIN | {"envs": 128, "batch": 128, "learning_rate": 0.0025},
    "marie-rose": PLAIN | {"gamma": 0.995, "gae_lambda": 0.8, "entropy": 0.005},
}


def printed_by(name, *arguments, folder=None):
    done = subprocess.run(
        [sys.executable, SCRIPTS / name, *arguments], capture_output=True, text=True, cwd=folder
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def assert_same_stages(settings, command):
    """A run and those before it have the settings of a shipped card's commands."""
    from solitaire_agents.training.settings import RunSettings

    for stage in reversed(command.split(" && ")):
        assert f"--policy {settings['policy']} --seed {settings['seed']} " in stage
        changes = assignments("--set", re.findall(r"--set '?([^\s']+)", stage), "")
        if changes.get("teacher") == "search":  # the only version when the card was written
            changes["teacher"] = "search-v0"
        if settings["policy"] == "graph":
            changes = GRAPH_DEFAULTS_OF_THE_CARDS[settings["rules"]] | changes
        expected = RunSettings(Rules.named(settings["rules"]), settings["policy"], changes=changes)
        assert settings["hyperparameters"] == expected.for_card()["hyperparameters"]
        settings = settings["after"]
    assert not isinstance(settings, dict)


@pytest.mark.parametrize(
    "card", sorted(SHIPPED.glob("*-v0/*.json")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_each_script_trains_with_the_settings_on_the_shipped_card(tmp_path, card):
    pytest.importorskip("sb3_contrib")
    name = card.parent.name.partition("-")[0]
    game = [] if name == "search" else [f"--game={card.stem}"]
    printed = printed_by(
        f"train_{name}.py", *game, "--share=0.0001", "--deals=10000:10002", folder=tmp_path
    )
    assert "yours" in printed and "shipped" in printed
    trained = load_agent(max(tmp_path.glob("runs/*"))).card
    shipped = json.loads(card.read_text())
    assert_same_stages(trained["settings"], shipped["command"])
    assert trained["began_by_imitation"] == shipped["began_by_imitation"]


def test_the_untrained_agents_play():
    random, greedy, solver = re.findall(
        r"won (\d+) of 8", printed_by("play_untrained.py", "--deals=8")
    )
    assert int(solver) > max(int(random), int(greedy)) + 3


def test_expert_iteration_widens_the_agent_and_ppo_goes_on_as_the_shipped_card_says(tmp_path):
    pytest.importorskip("sb3_contrib")
    printed_by("expert_iteration.py", "--minutes=0.001", "--width=34", folder=tmp_path)
    agent = load_agent(tmp_path / "expert.npz")
    assert agent.networks[0].shape["width"] == 34 and agent.card["began_by_imitation"]
    assert evaluate("fortress-of-mercy", agent, "10000:10100").win_rate > 0.55

    options = "--game=fortress-of-mercy", "--share=0.0001", "--deals=10000:10002"
    printed_by("train_graph.py", *options, "--expert=expert.npz", folder=tmp_path)
    trained = load_agent(max(tmp_path.glob("runs/*"))).card["settings"]
    shipped = json.loads((SHIPPED / "graph-v1/fortress-of-mercy.json").read_text())["command"]
    after_expert = shipped.partition(" && ")[2].replace("width=48", "width=34")
    assert_same_stages(trained, after_expert)


@pytest.mark.parametrize(
    ("version", "game", "command", "least_home"),
    [
        ("graph-v2", "fortress-of-mercy", ["train_graph_v2.py", "--game=fortress-of-mercy"], 30),
        ("graph-v2", "marie-rose", ["train_graph_v2.py", "--game=marie-rose"], 90),
        # A network that has just been deepened plays worse, but far better than at random.
        ("graph-v3", "fortress-of-mercy", ["exact_labels.py"], 15),
        ("graph-v3", "marie-rose", ["train_graph_v3.py"], 45),
    ],
)
def test_a_version_grows_from_the_last_with_the_settings_on_its_card(
    tmp_path, version, game, command, least_home
):
    pytest.importorskip("sb3_contrib")
    options = "--share=0.0001", "--deals=10000:10002"
    assert "shipped" in printed_by(*command, *options, folder=tmp_path)
    runs = sorted(tmp_path.glob("runs/*"))
    run, stages = runs[-1], 0
    trained = load_agent(run).card
    assert trained["began_by_imitation"]
    ours = trained["settings"]
    theirs = json.loads((SHIPPED / f"{version}/{game}.json").read_text())["settings"]
    while isinstance(theirs, dict):
        assert (ours["workers"], ours["seed"]) == (theirs["workers"], theirs["seed"])
        assert ours["hyperparameters"].items() >= theirs["hyperparameters"].items()
        ours, theirs = ours["after"], theirs["after"]
        stages += 1
    assert len(runs) == stages
    assert evaluate(game, run, "10000:10050").mean_cards_home > least_home


def test_search_v2_learns_a_graph_network_like_the_shipped_one(tmp_path):
    pytest.importorskip("torch")
    options = "--share=0.0004", "--deals=10000:10002"
    assert "shipped" in printed_by("train_search_v2.py", *options, folder=tmp_path)
    ours, theirs = (load_agent(name).weights for name in (tmp_path / "search.npz", "search-v2"))
    assert ours.card.keys() == theirs.card.keys() - {"name", "score"}
    assert all(array.shape == ours.graph[name].shape for name, array in theirs.graph.items())
    assert ours.graph["value.2.weight"].any()  # it begins at 0


def test_stock_maskable_ppo_trains_and_leaves_a_model_that_plays(tmp_path):
    pytest.importorskip("sb3_contrib")
    printed = printed_by(
        "train_maskable_ppo.py", "--steps=1", "--deals=10000:10002", folder=tmp_path
    )
    report = evaluate("fortress-of-mercy", tmp_path / "maskable_ppo.zip", "10000:10002")
    assert "MaskablePPO" in printed and report.games == 2 and not report.illegal_actions
