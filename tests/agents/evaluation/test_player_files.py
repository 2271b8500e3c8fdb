"""Players in users' files: each runs its own code."""

import io
import json
import shutil
import subprocess
import sys

import pytest
from evaluation_players import GAME, RULES
from paths import TESTS

from solitaire_agents import compare, evaluate, load_agent
from solitaire_agents.cli import main
from solitaire_agents.loading import import_object
from solitaire_env import SolitaireError, read_records

SHORT = ["--deals=0:4", "--max-episode-steps=3", "--json"]
#: By the word that decides how a player chooses, its masked actions in those games.
ILLEGAL = {"argmax": 0, "argmin": 12}
PLAY = "\ndef policy(observations, masks):\n    return getattr(masks, choice())(1)\n"
#: For each place that the word may be in: its file, that file's text, and the player's `choice`.
HELPER, WEIGHTS = ("helper.py", "WORD = '{}'"), ("weights.txt", "{}")
BESIDE = "__file__.replace('agent.py', 'weights.txt')"
PLACES = {
    "its own file": ("agent.py", "choice = lambda: '{}'" + PLAY, None),
    "a helper": (*HELPER, "import helper\nchoice = lambda: helper.WORD"),
    "a helper imported late": (*HELPER, "def choice():\n    import helper\n    return helper.WORD"),
    "weights": (
        *WEIGHTS,
        f"with open({BESIDE}) as file: WORD = file.read()\nchoice = lambda: WORD",
    ),
    "weights read late": (
        *WEIGHTS,
        f"def choice():\n    with open({BESIDE}) as f: return f.read()",
    ),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    forget_modules()


def forget_modules():
    for name in ("agent", "other", "helper"):
        sys.modules.pop(name, None)


def write_player(folder, place, word):
    file, text, choice = PLACES[place]
    folder.mkdir(exist_ok=True)
    (folder / file).write_text(text.format(word))
    if choice:
        (folder / "agent.py").write_text(choice + PLAY)


def run(capsys, *options, workers=1):
    """Each agent's masked actions."""
    forget_modules()
    status = main(["evaluate", *GAME, *SHORT, f"--workers={workers}", *options])
    out, err = capsys.readouterr()
    assert status == 0, err
    return [json.loads(line)["illegal_actions"] for line in out.splitlines()]


@pytest.mark.parametrize("place", PLACES)
def test_files_of_one_name_each_play_their_own_code(capsys, folder, place):
    for word in ILLEGAL:
        write_player(folder / word, place, word)
    agents = [f"--agent={word}/agent.py:policy" for word in (*ILLEGAL, "argmax")]
    assert run(capsys, *agents) == [0, 12, 0]


@pytest.mark.heavy
def test_they_do_in_workers_too(capsys, folder):
    for word in ILLEGAL:
        write_player(folder / word, "a helper", word)
    sources = [f"{word}/agent.py:policy" for word in ILLEGAL]
    assert run(capsys, *(f"--agent={source}" for source in sources), workers=2) == [0, 12]
    result = compare(RULES, [*map(load_agent, sources)], "0:4", max_episode_steps=3, workers=2)
    assert [report.illegal_actions for report in result.reports.values()] == [0, 12]


@pytest.mark.parametrize(("name", "said"), [("json.py", "rename json.py"), ("os.py", "no file")])
def test_another_module_never_stands_in_for_a_file(folder, name, said):
    (folder / "json.py").write_text("loads = 1")
    with pytest.raises(SolitaireError, match=said):
        load_agent(f"{name}:loads")


def test_a_changed_player_is_never_given_its_old_score_unasked(capsys, folder):
    options = "--agent=agent.py:policy", "--out=rows.csv"
    write_player(folder, "weights read late", "argmax")
    assert run(capsys, *options) == [0]
    write_player(folder, "weights read late", "argmin")
    assert main(["evaluate", *GAME, *SHORT, *options]) == 2
    assert run(capsys, *options, "--overwrite") == [12]


def test_resuming_is_the_users_word_that_the_code_is_the_same(capsys, folder):
    options = "--agent=agent.py:policy", "--out=rows.csv", "--resume"
    write_player(folder, "its own file", "argmax")
    assert run(capsys, *options) == [0]
    write_player(folder, "its own file", "argmin")
    assert run(capsys, *options, "--deals=0:5") == [3]


@pytest.mark.heavy
def test_the_command_finds_a_zips_policy_in_the_current_folder(folder):
    contrib = pytest.importorskip("sb3_contrib")
    from solitaire_agents.sb3 import SolitaireVecEnv

    (folder / "agent.py").write_text(
        "from solitaire_agents.sb3 import CardGraphPolicy\nclass Mine(CardGraphPolicy): pass\n"
    )
    envs = SolitaireVecEnv(RULES, 2, observation="graph")
    contrib.MaskablePPO(import_object("agent.py:Mine"), envs, n_steps=32).save("mine.zip")
    command = [sys.executable, "-P", "-m", "solitaire_agents.cli", "evaluate", *GAME, *SHORT]
    done = subprocess.run([*command, "--agent=mine.zip", "--workers=2"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.fixture
def own_network(folder):
    """The options that name a saved network whose class is in a file, and the network."""
    pytest.importorskip("torch")
    from solitaire_agents import networks

    shutil.copy(TESTS / "own_networks.py", "agent.py")
    networks.save_network(net := import_object("agent.py:Small")(), RULES, "net.npz")
    return ["--agent=net.npz", "--network=agent.py:Flat", "--network=agent.py:Small"], net


def test_every_command_that_takes_an_agent_takes_its_network(capsys, monkeypatch, own_network):
    options, net = own_network
    assert main(["evaluate", *GAME, *SHORT, options[0]]) == 2
    assert "--network" in capsys.readouterr().err
    run(capsys, *options, "--records=games.jsonl")
    moves = [record["moves"] for record in read_records("games.jsonl")]
    live = evaluate(RULES, net, "0:4", max_episode_steps=3, records=True, out="rows.csv")
    assert moves == [record["moves"] for record in live.records]

    monkeypatch.setattr("sys.stdin", io.StringIO("hint\n"))
    assert main(["play", *GAME, "--deal=0", *options]) == 0
    assert f"suggests {moves[0][0]}." in capsys.readouterr().out

    net.value.bias.data += 1
    with pytest.raises(SolitaireError, match="had weights"):
        evaluate(RULES, net, "0:4", max_episode_steps=3, out="rows.csv", resume=True)
    pytest.importorskip("minari")
    assert main(["dataset", *GAME, *options, "--games=1", "--out=sets", "--workers=1"]) == 0


@pytest.mark.heavy
def test_a_class_from_a_file_or_a_notebook_plays_in_workers(capsys, own_network, recwarn):
    options, net = own_network
    run(capsys, *options, "--records=games.jsonl", workers=2)
    cell = {"__name__": "__main__"}
    exec((TESTS / "own_networks.py").read_text(), cell)
    players = [net, load_agent("net.npz", network=cell["Small"])]
    for player, workers in zip(players, (1, 2), strict=True):
        report = evaluate(RULES, player, "0:4", max_episode_steps=3, records=True, workers=workers)
        moves = [record["moves"] for record in report.records]
        assert moves == [record["moves"] for record in read_records("games.jsonl")]
    assert not [each for each in recwarn if "one process" in str(each.message)]
