"""The scripts in examples/. test_install.py runs the one for RLlib."""

import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
from paths import ROOT

from solitaire_agents import PlayerError, compare, evaluate, load_agent
from solitaire_env import GameBatch, Rules

pytestmark = pytest.mark.heavy
EXAMPLES = ROOT / "examples"


def printed_by(name, *arguments):
    done = subprocess.run(
        [sys.executable, EXAMPLES / name, *arguments], capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def wins_in(printed):
    return int(re.search(r"won (\d+) of \d+, with 0 illegal actions", printed)[1])


def test_cleanrl_ppo_learns():
    pytest.importorskip("torch")
    printed = printed_by("cleanrl_ppo.py")
    rates = [float(rate) for rate in re.findall(r"steps: won ([\d.]+)%", printed)]
    assert rates[-1] > rates[0] + 10 and wins_in(printed) >= 250


@pytest.mark.parametrize("game", ["fortress-of-mercy", "marie-rose"])
def test_the_planner_beats_its_policy(game):
    printed = printed_by("planner.py", game, "--deals=10000:10040")
    alone = re.search(r"planner - ppo .* (\d+) : (\d+)", printed)
    assert int(alone[1]) > int(alone[2])


def example(name):
    return runpy.run_path(str(EXAMPLES / name))


@pytest.mark.parametrize("name", ["planner.py", "alphazero.py"])
def test_the_order_of_the_stock_changes_no_plan(name):
    if name == "planner.py":
        new_planner = example(name)["Planner"]
    else:
        pytest.importorskip("torch")
        from solitaire_agents.networks import load_network

        net = load_network("graph-v0", "marie-rose")

        def new_planner():
            return example(name)["Searcher"](net, 12)

    def first_turn(game):
        planner, actions = new_planner(), []
        while 0 not in actions:
            actions += [*planner.plan(game[:], np.array([7]))]
            game.step(actions[-1:])
        return actions

    games = GameBatch.from_deals("marie-rose", range(10_000, 10_004))
    as_dealt, reshuffled = (
        [first_turn(each[row]) for row in range(4)] for each in (games, games.determinize(1))
    )
    assert as_dealt == reshuffled and any(map(any, as_dealt))


def test_the_beam_wins_what_its_network_loses_and_refuses_a_stock():
    source = f"{EXAMPLES / 'beam_search.py'}:BeamSearch"
    players = {"beam": source, "network": "graph-v0"}
    result = compare("fortress-of-mercy", players, "10000:10060")
    assert result.reports["beam"].share_of_winnable[0] > 0.9
    assert result.pair("beam", "network").only_first > 5
    with pytest.raises(PlayerError, match="no stock"):
        evaluate("marie-rose", source, [10_000])


def test_alphazero_learns_an_easy_game_and_its_search_helps(tmp_path):
    pytest.importorskip("torch")
    from solitaire_agents.networks import save_network

    script, rules = example("alphazero.py"), Rules.named("fortress-of-mercy", head_start=20)
    untrained, trained = (script["train"](rules, 10**6, 8, iterations) for iterations in (0, 8))
    players = {"search": script["Searcher"](trained, 8)}
    for name, net in {"untrained": untrained, "trained": trained}.items():
        save_network(net, rules, tmp_path / f"{name}.npz")
        players[name] = tmp_path / f"{name}.npz"
    reports = compare(rules, players, "10000:10100", max_episode_steps=100).reports
    assert reports["untrained"].wins + 20 < reports["trained"].wins < reports["search"].wins


def test_alphazero_trains_on_a_game_with_a_stock_and_saves_an_agent(tmp_path):
    pytest.importorskip("torch")
    options = ["--minutes=0.01", "--simulations=4", "--deals=10000:10002"]
    assert "search - network" in printed_by(
        "alphazero.py", "mini-rose", *options, f"--out={tmp_path / 'net.npz'}"
    )
    assert load_agent(tmp_path / "net.npz").card["rules"] == "mini-rose"


def test_alphazero_gives_one_network_for_one_seed(tmp_path):
    pytest.importorskip("torch")
    options = ["--steps=2048", "--simulations=3", "--deals=10000:10001"]
    for name in "ab":
        printed_by("alphazero.py", "mini-rose", *options, f"--out={tmp_path / name}.npz")
    with np.load(tmp_path / "a.npz") as first, np.load(tmp_path / "b.npz") as second:
        assert all(np.array_equal(first[name], second[name]) for name in first)


def test_alphazero_s_search_plays_each_deal_the_same_way_in_any_batch():
    pytest.importorskip("torch")
    from solitaire_agents.networks import load_network

    searcher = example("alphazero.py")["Searcher"](load_network("graph-v0", "marie-rose"), 6)

    def moves(batch_size, deals=range(10_000, 10_004)):
        options = {"records": True, "max_episode_steps": 60, "batch_size": batch_size}
        return [r["moves"] for r in evaluate("marie-rose", searcher, deals, **options).records]

    assert moves(4) == moves(4) == moves(1)


@pytest.mark.parametrize(
    ("option", "said"),
    [("--out=kept.npz", "exists"), ("--out=kept.npz/a.npz", "kept.npz"), ("--deals=x", "deals")],
)
def test_alphazero_refuses_before_it_trains(option, said, tmp_path, monkeypatch, capsys):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["alphazero.py", "marie-rose", option])
    (tmp_path / "kept.npz").write_text("mine")
    with pytest.raises(SystemExit):
        runpy.run_path(str(EXAMPLES / "alphazero.py"), run_name="__main__")
    assert said in capsys.readouterr().err.splitlines()[-1]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_own_variant():
    with_merci, without = map(int, re.findall(r"solver wins (\d+)", printed_by("own_variant.py")))
    assert with_merci > without > 0
