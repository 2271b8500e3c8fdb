"""The solver's and the agents' kernels on odd rules, spoilt observations, threads and Ctrl-C.

test_processes.py runs this file again with bounds checks on, where a stray index is an IndexError.
"""

import contextlib
import itertools
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from samples import MAIN_GAMES, make, played, starts
from tables import wins

from solitaire_agents import evaluate, load_agent
from solitaire_agents.search.agent import shipped_value_network, turn_search
from solitaire_agents.search.turns import TurnSearch
from solitaire_agents.storage.weights import SHIPPED
from solitaire_env import Encoding, Game, Rules, SolitaireError, action_verdicts, solve
from solitaire_env.encodings.encoding import KINDS
from solitaire_env.encodings.kind import take
from solitaire_env.engine import board
from solitaire_env.game import state_of
from solitaire_env.solver import search, searcher

NETWORK = shipped_value_network(Rules.named("marie-rose"))
WITH_GRAPH = load_agent("search-v2").network
ODD = [-1, 2, 255, 1e9, np.nan, np.inf]


def started(start):
    rules, table, _ = start
    return Game.from_position(rules, table.position())


@settings(max_examples=60)
@given(starts())
def test_the_solver_on_any_rules(start):
    game = started(start)
    while len(game.history) < 3 and not game.outcome:
        game.play(start[2].choice(game.legal_moves))
    solution = solve(game, max_states=5000, avoid_repeats=True)
    assert wins(game, solution.moves) == (solution.verdict == "winnable")
    if len(game.legal_moves) < 50:
        assert not action_verdicts(game, max_states=50)[Encoding(game.rules).mask(game) == 0].any()


@settings(max_examples=60)
@given(starts())
def test_the_turn_search_and_the_features_on_any_rules(start):
    game, turns = started(start), TurnSearch(NETWORK, start[2].choice([1, 2, 30]))
    if stock := len(game.position()["stock"]):
        states = board.clone(state_of(game))
        turns.play_turn_with_counterfactual(states, np.random.default_rng(0))
        for _ in range(stock - 1):
            turns.play_turn(states)
        assert len(board.stock_of(states)) == 0
        encoding = Encoding(game.rules)
        actions = np.flatnonzero(encoding.mask(game))[:20].tolist()
        assert np.isfinite(turns.action_values(encoding, state_of(game), actions)).all()
        ahead = turn_search(game.rules, start[2].choice([NETWORK, WITH_GRAPH]), 30, 2)
        ahead.postpones = start[2].random() < 0.7
        assert np.isfinite(ahead.gain_from_waste(state_of(game)))
        for move in board.to_moves(state_of(game), ahead.plan(state_of(game))):
            assert encoding.mask(game)[encoding.move_to_action(game, move)]
            game.play(move)
        assert len(game.position()["stock"]) == stock - 1
    if not game.outcome:
        assert load_agent("greedy").hint(game) in game.legal_moves


@settings(max_examples=60)
@given(starts())
def test_every_observation_on_any_rules(start):
    game = started(start)
    for kind in KINDS:
        encoding = Encoding(game.rules, kind)
        observation = encoding.observe(game)
        assert observation in encoding.observation_space
        assert encoding.decode(observation, 0).key() == game.key()


def spoilt(observation, rng):
    """A copy with a few entries swapped, nudged by one unit, or far out of range."""
    if isinstance(observation, dict):
        key = rng.choice(list(observation))
        return observation | {key: spoilt(observation[key], rng)}
    values = observation.astype(np.float32).ravel()
    unit = 1 / 64 if observation.dtype.kind == "f" else 1
    for _ in range(rng.integers(1, 3)):
        # The counts, which say how to read the rest, are at the end.
        at, other = rng.integers(-rng.choice([8, len(values)]), 0), rng.integers(len(values))
        match rng.integers(3):
            case 0:
                values[[at, other]] = values[[other, at]]
            case 1:
                values[at] += unit * rng.choice([-1, 1, 1 / 4])
            case _:
                values[at] = rng.choice(ODD)
    fits = np.array_equal(values, values.clip(0, 255).round())
    return values.reshape(observation.shape).astype(observation.dtype if fits else np.float32)


@pytest.mark.parametrize("name", MAIN_GAMES)
@pytest.mark.parametrize("agent", ["greedy", *sorted(path.name for path in SHIPPED.glob("*-v*"))])
def test_a_spoilt_observation_is_refused_or_gets_an_open_action(agent, name):
    # The head start keeps searches short, and changes no space.
    rules = Rules.named(name, head_start=Rules.named(name).cards // 2)
    player, rng, answered = load_agent(agent), np.random.default_rng(0), 0
    game, encoding = played(rules, moves=3), Encoding(rules, player.observation)
    observation, mask = encoding.observe(game), encoding.mask(game)
    for turn in range(20 if agent.startswith("search") else 150):
        shown = spoilt(observation, rng)
        given_mask = mask if turn % 2 else (rng.random(len(mask)) < 0.5).astype(np.int8)
        with contextlib.suppress(SolitaireError):
            assert given_mask[player.start(rules)(shown, given_mask)]
            answered += 1
        if agent != "greedy":
            with contextlib.suppress(SolitaireError):
                assert np.isfinite(player.value(rules)(take(shown, None), given_mask[None])).all()
    assert answered


def test_the_search_stops_short_of_the_end_of_its_arrays():
    rules = Rules.named("forty-thieves")
    states, nothing = state_of(Game.from_deal(rules, 10_000)), searcher.PositionSet()
    tree = searcher._Tree(states, searcher.weights_for(rules), 10**9, True)
    tree.advance(nothing, nothing)
    assert tree.states == 0
    tree.grow(1 << 30)
    for _ in range(20):  # as if every later call of `grow` had been interrupted
        tree.advance(nothing, nothing)
    assert tree.status == search.RUNNING and 0 < tree.states < len(tree._nodes)


def test_sizes_that_do_not_fit_reach_no_kernel():
    with pytest.raises(SolitaireError, match="width"):
        TurnSearch(NETWORK, 0)


def test_threads_that_share_a_game_get_the_usual_answers():
    games = [played("marie-rose", deal, 20) for deal in range(4)]

    def answers(game):
        plan = TurnSearch(NETWORK, 1000).plan(state_of(game))
        return plan, solve(game, max_states=5000, avoid_repeats=True)

    expected = [answers(game) for game in games]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(answers, games * 5)) == expected * 5


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_an_agent_that_is_interrupted_and_asked_again_plays_the_same_game():
    [expected] = evaluate("marie-rose", "search", [10_000], records=True).records
    env, act = make("MarieRose-v0"), load_agent("search").start("marie-rose")
    observation, info = env.reset(options={"deal": 10_000})
    delays, interrupts = itertools.cycle([3e-6, 1e-5, 1e-4, 5e-4]), 0
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        while not info["end"]:
            try:
                signal.setitimer(signal.ITIMER_REAL, next(delays))
                act(observation, info["action_mask"])
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                interrupts += 1
            observation, _, _, _, info = env.step(act(observation, info["action_mask"]))
    finally:
        signal.signal(signal.SIGALRM, before)
    assert interrupts and env.unwrapped.game.to_record()["moves"] == expected["moves"]
