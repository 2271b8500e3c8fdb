"""Small players for the evaluation tests. Worker processes and the command line import them."""

import os
import threading
import time
import zlib
from pathlib import Path

import numpy as np

from solitaire_agents import TextPlayer
from solitaire_env import Encoding, Game, Rules, sample_actions

#: Short games, of which simple players win some and lose some.
RULES = Rules.named("fortress-of-mercy", head_start=20)
GAME = ["fortress-of-mercy", "--rule", "head_start=20"]


def first_legal(observations, masks):
    return masks.argmax(axis=1)


def last_legal(observations, masks):
    return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)


class Chance:
    def start(self, rules, rng):
        return lambda observation, mask: sample_actions(mask, rng)


class Locked(Chance):
    """Cannot be pickled."""

    def __init__(self):
        self.lock = threading.Lock()


class Slow(Chance):
    """Leaves a file named for its process in a folder, and takes its time over each game."""

    def __init__(self, folder, seconds):
        self.folder, self.seconds = folder, seconds

    def start(self, rules, rng):
        Path(self.folder, str(os.getpid())).touch()
        time.sleep(self.seconds)
        return super().start(rules, rng)


def is_start_of(deal, observations):
    return (observations == Encoding(RULES).observe(Game.from_deal(RULES, deal))).all(axis=-1)


class FailsOnDealFive:
    def start(self, rules, rng):
        def act(observation, mask):
            if is_start_of(5, observation):
                raise KeyError("no plan")
            return int(np.argmax(mask))

        return act


def chatty(observations, masks):
    print("thinking")
    return first_legal(observations, masks)


chance, locked, failing = Chance(), Locked(), FailsOnDealFive()


class Lookahead:
    """A planner whose choice depends on its row alone, the order of the stock included."""

    def plan(self, games, ids):
        actions = []
        for row, mask in enumerate(games.masks()):
            choices, stock = np.flatnonzero(mask), games.game(row).position()["stock"]
            actions.append(choices[zlib.crc32(str(stock).encode()) % min(2, len(choices))])
        return actions


def first_open_move(prompt):
    """Reads nothing but the prompt, and answers as a model would."""
    listed = prompt.partition("Open moves: ")[2].partition("\n")[0]
    token = listed.removeprefix("only mercis, such as ").split(",")[0]
    return rf"Not t99-f. I play \boxed{{{token.upper()}}}."


reader = TextPlayer(first_open_move)


class Stalls:
    """Plays a batch until two games are left, and then never answers."""

    def plan(self, games, ids):
        if len(games) <= 2:
            Path("stalled", f"{os.getpid()}-{len(games)}").touch()
            time.sleep(3600)
        return games.masks().argmax(axis=1)
