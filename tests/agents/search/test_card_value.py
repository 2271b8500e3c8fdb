"""`search-v2`: a graph network judges its candidates and the ends of its rollouts."""

import dataclasses
import functools

import numpy as np
import pytest

from solitaire_agents import load_agent
from solitaire_agents.search.agent import turn_search
from solitaire_agents.search.card_value import COUNTS_SHARE
from solitaire_agents.search.rollouts import RolloutSearch
from solitaire_env import FormatError, Game, Rules
from solitaire_env.engine import board, calls
from solitaire_env.game import state_of
from solitaire_env.solver.searcher import hashes_along

RULES = Rules.named("marie-rose")
AGENT = load_agent("search-v2")
SEARCH = turn_search(RULES, AGENT.network, 300, 4, postpones=True)


@functools.cache
def turn_starts():
    starts = []
    for deal in range(10_000, 10_003):
        states = board.dealt(RULES, deal)
        while states["stock"][0] > 1:
            starts.append(board.clone(states))
            calls.replay(states, np.array(SEARCH.plan(states), np.int32))
    return starts


def test_it_is_the_newest_search_and_plays_as_its_card_says():
    agent = load_agent("search")
    assert (agent.name, agent.postpones, agent.rollouts) == ("search-v2", True, 24)


def test_the_order_of_the_stock_changes_no_plan():
    rng = np.random.default_rng(0)
    for states in turn_starts()[::2]:
        shuffled = board.clone(states)
        rng.shuffle(board.stock_of(shuffled))
        assert SEARCH.plan(states) == SEARCH.plan(shuffled)


def test_no_two_candidates_draw_in_the_same_position():
    sizes = set()
    for states in turn_starts():
        nodes, logits = SEARCH._candidates(states, len(SEARCH.afterstates(states)))
        lines = [SEARCH.moves_that_cannot_wait(node, states) for node in nodes]
        assert len({hashes_along(states, line)[-1] for line in lines}) == len(nodes)
        assert logits[0] == logits.max()
        sizes.add(len(nodes))
    assert {1, 2, 3} <= sizes


def test_the_graph_network_sometimes_overrules_the_counts():
    firsts = [SEARCH._candidates(s, len(SEARCH.afterstates(s)))[0][0] for s in turn_starts()]
    best = [SEARCH.afterstates(states)["value"].argmax() for states in turn_starts()]
    assert 0 < np.mean(np.not_equal(firsts, best)) < 0.5


def test_as_a_teacher_it_follows_the_graph_network_without_rollouts():
    teacher, plain = (
        turn_search(RULES, load_agent(name).network, 300, 0) for name in ("search-v2", "search-v1")
    )
    changed = set()
    for states in turn_starts():
        if teacher.plan(states) != plain.plan(states):
            nodes, _ = teacher._candidates(states, len(teacher.afterstates(states)))
            assert teacher.plan(states)[:-1] == teacher._line_to(nodes[0], states)
            assert teacher._judge(teacher._nodes[nodes]).argmax() == 0
            changed.add(teacher.gain_from_waste(states) != plain.gain_from_waste(states))
    assert True in changed


def test_a_rollout_ends_in_the_value_of_both_networks():
    plain, states = RolloutSearch(AGENT.network, 300, RULES, 4), turn_starts()[40]
    tree = plain.afterstates(states)
    nodes, quantiles = np.array([0, len(tree) - 1]), np.array([[0.3], [0.9]])
    of_counts, of_both = (each._outcomes(tree, nodes, quantiles, {}) for each in (plain, SEARCH))
    assert (of_counts != of_both).all()
    silent = dataclasses.replace(AGENT.weights, graph=dict(AGENT.weights.graph))
    for name in ("value.2.weight", "value.2.bias"):
        silent.graph[name] = silent.graph[name] * 0
    search = turn_search(RULES, type(AGENT)("silent", silent).network, 300, 4)
    odds = (of_counts / (1 - of_counts)) ** COUNTS_SHARE
    assert search._outcomes(tree, nodes, quantiles, {}) == pytest.approx(odds / (1 + odds))


def test_its_hints_play_out_the_stock():
    agent, game = load_agent("search-v2"), Game.from_deal(RULES, 10_000)
    agent.width, agent.rollouts = 200, 2
    while state_of(game)["stock"][0] and len(game.history) < 400:
        game.play(agent.hint(game))
    assert not state_of(game)["stock"][0]


def test_a_file_keeps_its_graph_network_and_results_tell_one_from_another(tmp_path):
    graph, checksums = AGENT.weights.graph, []
    for arrays in (graph, graph, graph | {"card.bias": graph["card.bias"] + 1}, {}):
        dataclasses.replace(AGENT.weights, graph=arrays).write(tmp_path / "model.npz")
        checksums.append(load_agent(tmp_path / "model.npz").checksum())
    assert checksums[0] == checksums[1] and len(set(checksums)) == 3


@pytest.mark.parametrize("layer", [np.zeros(3), np.full(32, np.nan)])
def test_a_damaged_graph_network_is_refused(tmp_path, layer):
    graph = AGENT.weights.graph | {"card.bias": layer}
    dataclasses.replace(AGENT.weights, graph=graph).write(tmp_path / "model.npz")
    with pytest.raises(FormatError, match=r"model\.npz: .*card\.bias"):
        load_agent(tmp_path / "model.npz")
