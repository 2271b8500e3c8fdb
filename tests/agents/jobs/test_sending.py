"""A worker runs the code that its parent has, whatever has since happened to the files."""

import importlib
import json
import pickle
import subprocess
import sys
import time

import cloudpickle
import pytest
from evaluation_players import GAME, RULES

from solitaire_agents import evaluate
from solitaire_agents.jobs.chunks import map_deals
from solitaire_agents.jobs.sending import NotPortableError, dumps

HELPER = """
import functools

WORD = "argmax"

def remember(word):
    global WORD
    WORD = word

@functools.cache
def cached():
    return WORD
"""
MINE = """
import threading
import helper

def plain(deals):
    return [(deal, helper.WORD) for deal in deals]

def cached(deals):
    return [(deal, helper.cached()) for deal in deals]

def late(deals):
    for deal in deals:
        if deal >= 3:
            try:
                import helper
            except Exception:
                helper = None
        yield deal, "changed" if deal < 3 else helper.WORD

def remembering():
    helper.remember("new")
    return helper.WORD

class Locked:
    def __init__(self):
        self.lock = threading.Lock()

    def __call__(self, observations, masks):
        return getattr(masks, helper.WORD)(1)

locked = Locked()
"""
SHORT = {"deals": "0:2", "max_episode_steps": 3, "workers": 2}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "helper.py").write_text(HELPER.partition("@functools")[0])
    (tmp_path / "mine.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    for name in ("mine", "helper"):
        sys.modules.pop(name, None)


def test_a_pickle_holds_the_users_code_and_leaves_no_registration(folder):
    mine, before = importlib.import_module("mine"), cloudpickle.list_registry_pickle_by_value()
    mine.helper.WORD = "changed"
    packed = dumps((mine.plain, mine.remembering, evaluate))
    with pytest.raises(NotPortableError, match=r"TypeError.*lock"):
        dumps(mine.locked)
    assert cloudpickle.list_registry_pickle_by_value() == before
    del sys.modules["mine"], sys.modules["helper"]
    plain, remembering, ours = pickle.loads(packed)
    assert (plain([0]), remembering(), ours) == ([(0, "changed")], "new", evaluate)
    assert "helper" not in sys.modules


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["plain", "cached", "late"])
def test_workers_see_a_changed_global_or_leave_the_work_to_this_process(folder, recwarn, name):
    if name == "cached":
        (folder / "helper.py").write_text(HELPER)
    mine = importlib.import_module("mine")
    mine.helper.WORD = "changed"
    results = sorted(map_deals(getattr(mine, name), range(8), workers=2))
    assert results == [(deal, "changed") for deal in range(8)]
    assert any("import helper again" in str(each.message) for each in recwarn) == (name != "plain")


@pytest.mark.heavy
def test_a_named_player_with_a_lock_has_workers_only_while_its_code_is_the_same(folder, recwarn):
    time.sleep(0.05)  # files that are as new as their import prove nothing
    assert (evaluate(RULES, "mine:locked", **SHORT).illegal_actions, recwarn.list) == (0, [])
    sys.modules["helper"].WORD = "argmin"
    with pytest.warns(UserWarning, match="using one process"):
        assert evaluate(RULES, "mine:locked", **SHORT).illegal_actions == 6


@pytest.mark.heavy
def test_the_command_never_imports_a_file_that_was_edited_after_its_own_import(folder):
    edit = "import pathlib\npathlib.Path('helper.py').write_text('WORD = \"argmin\"')\n"
    (folder / "mine.py").write_text(MINE + edit)
    options = ["--agent=mine:locked", "--deals=0:2", "--max-episode-steps=3", "--workers=2"]
    command = [sys.executable, "-m", "solitaire_agents.cli", "evaluate", *GAME, *options, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["illegal_actions"] == 0
    assert "would import helper again" in done.stderr
