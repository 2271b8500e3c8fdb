"""The scripts in examples/. test_install.py runs the one for RLlib."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.heavy
EXAMPLES = Path(__file__).parents[1] / "examples"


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
    assert rates[-1] > rates[0] + 10 and wins_in(printed) > 0


def test_tree_search_wins():
    assert wins_in(printed_by("tree_search.py", "--deals=10000:10006")) >= 2


def test_tree_search_plays_with_a_hidden_stock():
    printed = printed_by(
        "tree_search.py", "--game=marie-rose", "--deals=10000:10001", "--budget=30"
    )
    assert "of 1, with 0 illegal actions" in printed


def test_own_variant():
    with_merci, without = map(int, re.findall(r"solver wins (\d+)", printed_by("own_variant.py")))
    assert with_merci > without > 0


def test_learning_curves(tmp_path):
    pytest.importorskip("matplotlib")
    printed_by(
        "learning_curves.py", tmp_path / "curves.svg", EXAMPLES.parent / "tests/stored/run-1"
    )
    assert "seed 0" in (tmp_path / "curves.svg").read_text("utf-8")
