"""Players in users' files: each runs its own code, and resumes only while it is unchanged."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from evaluation_players import GAME, RULES

import solitaire_agents
from solitaire_agents import compare, load_agent
from solitaire_agents.cli import main
from solitaire_env import SolitaireError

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
    """Each agent's masked actions, and whether any stored game was taken over."""
    forget_modules()
    status = main(["evaluate", *GAME, *SHORT, f"--workers={workers}", *options])
    out, err = capsys.readouterr()
    assert status == 0, err
    return [json.loads(line)["illegal_actions"] for line in out.splitlines()], "already" in err


@pytest.mark.parametrize("place", PLACES)
def test_files_of_one_name_each_play_their_own_code(capsys, folder, place):
    for word in ILLEGAL:
        write_player(folder / word, place, word)
    agents = [f"--agent={word}/agent.py:policy" for word in (*ILLEGAL, "argmax")]
    assert run(capsys, *agents)[0] == [0, 12, 0]


@pytest.mark.heavy
def test_they_do_in_workers_too(capsys, folder):
    for word in ILLEGAL:
        write_player(folder / word, "a helper", word)
    sources = [f"{word}/agent.py:policy" for word in ILLEGAL]
    assert run(capsys, *(f"--agent={source}" for source in sources), workers=2)[0] == [0, 12]
    result = compare(RULES, [*map(load_agent, sources)], "0:4", max_episode_steps=3, workers=2)
    assert [report.illegal_actions for report in result.reports.values()] == [0, 12]


@pytest.mark.parametrize(("name", "said"), [("json.py", "rename json.py"), ("os.py", "no file")])
def test_another_module_never_stands_in_for_a_file(folder, name, said):
    (folder / "json.py").write_text("loads = 1")
    with pytest.raises(SolitaireError, match=said):
        load_agent(f"{name}:loads")


@pytest.mark.parametrize("place", PLACES)
def test_games_are_taken_over_until_the_player_changes(capsys, folder, place):
    results = []
    for word in ("argmax", "argmax", "argmin", "argmin"):
        write_player(folder, place, word)
        results.append(run(capsys, "--agent=agent.py:policy", "--out=rows.csv"))
    assert results == [([0], False), ([0], True), ([12], False), ([12], True)]


def test_a_helper_counts_for_every_player_that_shares_it(capsys, folder):
    for word, illegal in ILLEGAL.items():
        write_player(folder, "a helper", word)
        shutil.copy("agent.py", "other.py")
        agents = ["--agent=agent:policy", "--agent=other:policy"]
        assert run(capsys, *agents, "--out=rows.csv") == ([illegal] * 2, False)


def test_an_environment_variable_that_it_names_counts(capsys, folder, monkeypatch):
    (folder / "agent.py").write_text("import os\nchoice = lambda: os.environ['WORD']" + PLAY)
    for word, illegal in ILLEGAL.items():
        monkeypatch.setenv("WORD", word)
        assert run(capsys, "--agent=agent.py:policy", "--out=rows.csv") == ([illegal], False)


def test_a_model_that_compiled_code_would_open_counts(capsys, folder):
    (folder / "agent.py").write_text("MODEL = 'net.onnx'\nchoice = lambda: 'argmax'" + PLAY)
    resumed = []
    for weights in ("1", "1", "2"):
        (folder / "net.onnx").write_text(weights)
        resumed.append(run(capsys, "--agent=agent.py:policy", "--out=rows.csv")[1])
    assert resumed == [False, True, False]


@pytest.mark.heavy
def test_an_edit_to_our_own_code_counts(folder):
    package = Path(solitaire_agents.__file__).parent
    copy = shutil.copytree(package, folder / package.name, ignore=shutil.ignore_patterns("*.pyc"))
    command = [sys.executable, "-m", "solitaire_agents.cli", "evaluate", *GAME, *SHORT]
    resumed = []
    for edit in ("", "", "AGENTS['random'] = type('Mine', (Random,), {})\n"):
        with (copy / "registry.py").open("a") as file:
            file.write(edit)
        options = ["--agent=random", "--workers=1", "--out=rows.csv"]
        done = subprocess.run([*command, *options], capture_output=True, text=True, check=True)
        resumed.append("already" in done.stderr)
    assert resumed == [False, True, False]
