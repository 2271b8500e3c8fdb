"""`solve` and `action_verdicts` in mid-game, by the bare rules and under repeat masking."""

import collections
import itertools
import random

import numpy as np
import pytest
from samples import endgame, make
from test_solver import KINDS, SWITCHES, can_be_won

from solitaire_agents import evaluate
from solitaire_env import Encoding, Game, Rules, SolitaireError, action_verdicts, solve, verdicts
from solitaire_env.repeats import repeating_moves

STATES = 100_000


def tiny_rules(switches, kind):
    """Few enough cards for a plain search in Python, on few enough piles to be lost."""
    decks, merci, target, stock = kind
    piles = (5, 4) if merci or switches[:2] == ("up-or-down", "any") else (4, 4, 3)
    return Rules(decks, piles, *switches, merci, target, 52 * decks - sum(piles) - stock // 3)


def shuffling(env, deal, rng):
    """Shuffles cards wherever it can, and yields the game, its keys so far and the mask."""
    _, info = env.reset(options={"deal": deal})
    keys = set()
    while not info["end"]:
        game = env.unwrapped.game.copy()
        keys.add(game.key())
        yield game, set(keys), info["action_mask"]
        moves = {a: env.unwrapped.action_to_move(a) for a in np.flatnonzero(info["action_mask"])}
        shuffles = [a for a, move in moves.items() if move.kind == "build" and move.source]
        info = env.step(rng.choice(shuffles or list(moves)))[-1]


def after(game, move):
    game = game.copy()
    game.play(move)
    return game


def replays(env, game, line):
    """Whether a line wins in an env after the game's history. The mask must allow all of it."""
    info = env.reset(options={"deal": game.deal})[1]
    for move in game.history + line:
        action = env.unwrapped.move_to_action(move)
        assert info["action_mask"][action]
        info = env.step(action)[-1]
    return info["is_success"]


def test_verdicts_equal_those_of_a_plain_search_that_avoids_the_visited_positions():
    rng, seen = random.Random(0), collections.Counter()
    for switches, kind in itertools.product(SWITCHES, KINDS):
        rules = tiny_rules(switches, kind)
        env, checker = (make(rules=rules) for _ in range(2))
        for game, keys, _ in shuffling(env, rng.getrandbits(40), rng):
            masked = solve(game, max_states=STATES, avoid_repeats=True)
            # A line is its own proof, so only a loss needs the plain search.
            if masked.verdict == "unwinnable":
                assert not can_be_won(game, keys)
                seen["lost" if solve(game).verdict == "unwinnable" else "lost by the mask"] += 1
            elif rng.random() < 0.1:
                assert replays(checker, game, masked.moves)
                seen["won"] += 1
    assert len(seen) == 3 and min(seen.values()) >= 3, seen


@pytest.mark.parametrize("avoid_repeats", [False, True])
def test_each_actions_verdict_is_that_of_solving_after_it(avoid_repeats):
    rng, seen = random.Random(1), collections.Counter()
    for switches, kind in itertools.product(SWITCHES, KINDS):
        rules = tiny_rules(switches, kind)
        encoding = Encoding(rules)
        positions = list(shuffling(make(rules=rules), rng.getrandbits(40), rng))
        for game, _, mask in rng.sample(positions, min(len(positions), 2)):
            expected = np.zeros(len(mask), np.int8)
            for action in np.flatnonzero(mask if avoid_repeats else encoding.mask(game)):
                child = after(game, encoding.action_to_move(game, action))
                verdict = solve(child, max_states=STATES, avoid_repeats=avoid_repeats).verdict
                expected[action] = {"winnable": 1, "unwinnable": -1}[verdict]
            found = action_verdicts(game, max_states=STATES, avoid_repeats=avoid_repeats)
            assert found.dtype == np.int8 and found.tolist() == expected.tolist()
            seen[frozenset(found.tolist()) - {0}] += 1
    assert len(seen) == 3 and min(seen.values()) >= 10, seen


def test_lines_from_an_agents_positions_win_in_the_default_env():
    env, refused = make("FortressOfMercy-v0"), 0
    for record in evaluate("fortress-of-mercy", "ppo", "10000:10008", records=True).records:
        for moves in range(3, min(len(record["moves"]), 60), 3):
            game = Game.from_record(record | {"moves": record["moves"][:moves]})
            bare, masked = (solve(game, max_states=5000, avoid_repeats=a) for a in (False, True))
            assert not masked.moves or replays(env, game, masked.moves)
            refused += bool(bare.moves) and bare.moves[0] in repeating_moves(game)
    assert refused


def test_a_game_that_has_repeated_a_position_can_still_be_solved():
    game = Game.from_position("fortress", endgame(Rules.named("fortress"), "QS KS", "QH KH"))
    for move in ("t1-t3", "t3-t1", "t1-t3"):
        game.play(move)
    assert solve(game, avoid_repeats=True).verdict == "winnable"


def test_every_merci_of_a_real_deal_is_decided():
    known = verdicts("fortress-of-mercy")
    for deal in (10_024, next(deal for deal in known if known[deal] == "unwinnable")):
        game = Game.from_deal("fortress-of-mercy", deal)
        encoding, found = Encoding(game.rules), action_verdicts(game, max_states=10**6)
        assert np.array_equal(found != 0, encoding.mask(game))
        assert (1 in found) == (known[deal] == "winnable")
        for action in np.flatnonzero(found)[::25]:
            child = after(game, encoding.action_to_move(game, action))
            assert (solve(child).verdict == "winnable") == (found[action] == 1)


@pytest.mark.parametrize("limit", [{"max_states": 50}, {"max_seconds": 1e-9}, {"max_memory": 1000}])
def test_a_limit_leaves_actions_undecided(limit):
    assert not action_verdicts(Game.from_deal("forty-thieves", 10_000), **limit).any()


def test_a_game_that_is_over_has_no_verdicts():
    rules = Rules(1, (52,))
    for piles in ([], ["JS KS QS"]):
        found = action_verdicts(Game.from_position(rules, endgame(rules, *piles)))
        assert found.shape == (Encoding(rules).action_space.n,) and not found.any()


def test_bad_arguments_are_named():
    with pytest.raises(SolitaireError, match="action_verdicts takes a Game"):
        action_verdicts("marie-rose")
    with pytest.raises(SolitaireError, match="max_states"):
        action_verdicts(Game.from_deal("marie-rose", 0), max_states=0)
