"""The scripts in examples/. test_install.py runs the one for RLlib."""

import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
from paths import ROOT

from solitaire_env import Game, SolitaireEnv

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


def test_the_planner_is_short_and_fair():
    assert len((EXAMPLES / "planner.py").read_text("utf-8").splitlines()) < 100
    planner = runpy.run_path(str(EXAMPLES / "planner.py"))["Planner"]()
    position = Game.from_deal("marie-rose", 10_000).position()
    seen, unseen = position["stock"][:8], position["stock"][8:]

    def actions_up_to_the_first_unseen_card(rest):
        env = SolitaireEnv("marie-rose", on_illegal="raise")
        observation, info = env.reset(options={"position": position | {"stock": seen + rest}})
        act, actions = planner.start(env.game.rules, np.random.default_rng(0)), []
        while actions.count(0) <= len(seen):
            actions.append(act(observation, info["action_mask"]))
            observation, _, _, _, info = env.step(actions[-1])
        return actions

    as_dealt, reversed_ = map(actions_up_to_the_first_unseen_card, (unseen, unseen[::-1]))
    assert as_dealt == reversed_ and any(as_dealt)


def test_own_variant():
    with_merci, without = map(int, re.findall(r"solver wins (\d+)", printed_by("own_variant.py")))
    assert with_merci > without > 0
