"""A search that postpones: it makes before the draw only the moves that cannot wait."""

import numpy as np
import pytest

from solitaire_agents import evaluate, load_agent
from solitaire_agents.search.agent import shipped_value_network, turn_search
from solitaire_agents.search.turns import TurnSearch
from solitaire_env import Encoding, Game, Rules
from solitaire_env.engine import board, calls
from solitaire_env.engine.moves import ALLOWED, DRAW_MOVE
from solitaire_env.game import state_of

RULES = Rules.named("marie-rose")
NETWORK = shipped_value_network(RULES)
EAGER, PATIENT = (turn_search(RULES, NETWORK, 100, 0, postpones) for postpones in (False, True))


def after(states, line):
    """The position that a line leads to, if the mask allows each of its moves."""
    states, numbering = board.clone(states), Encoding(RULES).numbering
    for move in line:
        assert numbering.mask(states)[numbering.of_codes(states, [move])[0]]
        assert calls.try_move(states, move) == ALLOWED
    return states


def turn_starts(deal):
    states = board.dealt(RULES, deal)
    while states["stock"][0]:
        yield states
        states = after(states, PATIENT.plan(states))


def patient_agent():
    agent = load_agent("search-v0")
    agent.width, agent.postpones = 150, True
    return agent


@pytest.mark.parametrize("deal", range(10_000, 10_004))
def test_it_draws_on_the_same_waste_by_fewer_moves(deal):
    saved = 0
    for states in turn_starts(deal):
        long, short = EAGER.plan(states), PATIENT.plan(states)
        assert len(short) <= len(long) and short.index(DRAW_MOVE) == len(short) - 1
        wastes = [board.to_position(after(states, line))["waste"] for line in (long, short)]
        assert wastes[0] == wastes[1]
        saved += len(long) - len(short)
    assert saved > 50


def test_it_makes_the_move_that_the_waste_card_needs_and_leaves_the_others():
    kinds = set()
    for states in turn_starts(10_000):
        eager, patient = (board.to_moves(states, each.plan(states)) for each in (EAGER, PATIENT))
        names = [str(move) for move in patient]
        if not any(name.startswith("w") for name in names):
            assert all(name == "draw" or name.endswith("-f") for name in names)
            kinds |= {"waits"} if len(eager) > len(patient) else set()
        elif names[0].startswith("t") and not names[0].endswith("-f"):
            kinds.add("makes room")
    assert kinds == {"waits", "makes room"}


def test_the_order_of_the_stock_changes_no_plan_and_no_gain():
    search, rng = turn_search(RULES, NETWORK, 100, 2, True), np.random.default_rng(0)
    for states in list(turn_starts(10_001))[::4]:
        shuffled = board.clone(states)
        rng.shuffle(board.stock_of(shuffled))
        assert search.plan(states) == search.plan(shuffled)
        assert search.gain_from_waste(states) == search.gain_from_waste(shuffled)


def test_the_waste_gains_just_where_the_best_line_plays_from_it():
    search, signs = TurnSearch(NETWORK, 100), set()
    for states in turn_starts(10_002):
        if gain := search.gain_from_waste(states):
            moves = board.to_moves(states, search.plan(states))
            assert (gain > 0) == any(str(move).startswith("w") for move in moves)
            signs.add(gain > 0)
    assert signs == {True, False}


def test_its_hints_play_out_the_stock():
    agent, game = patient_agent(), Game.from_deal(RULES, 10_000)
    while state_of(game)["stock"][0] and len(game.history) < 400:
        game.play(agent.hint(game))
    assert not state_of(game)["stock"][0]


def test_results_tell_it_from_an_agent_that_does_not_postpone():
    agent = load_agent("search-v0")
    before, agent.postpones = agent.checksum(), True
    assert agent.checksum() != before


@pytest.mark.heavy
def test_postponing_wins_more_games():
    agent = patient_agent()
    patient = evaluate(RULES, agent, "10000:10400")
    agent.postpones = False
    assert patient.wins > evaluate(RULES, agent, "10000:10400").wins + 10
