"""`search-v1`: rollouts past the draw, which must never read the order of the stock."""

import functools
import itertools

import numpy as np
import pytest
from stored_samples import STORED

from solitaire_agents import evaluate, load_agent
from solitaire_agents.search.agent import shipped_value_network
from solitaire_agents.search.rollouts import RolloutSearch
from solitaire_agents.search.turns import TurnSearch
from solitaire_agents.storage.weights import SHIPPED, Weights, read_weights
from solitaire_env import Encoding, FormatError, Game, Rules, SolitaireEnv, read_records, solve
from solitaire_env.engine import board, calls
from solitaire_env.engine.moves import DRAW_MOVE

RULES = Rules.named("marie-rose")
NETWORK = shipped_value_network(RULES)


@functools.cache
def turn_starts(deal):
    """By the size of the stock, in a game of the search without rollouts."""
    search, states, starts = TurnSearch(NETWORK, 100), board.dealt(RULES, deal), {}
    while stock := int(states["stock"][0]):
        starts[stock] = board.clone(states)
        search.play_turn(states)
    return starts


@functools.cache
def changed_turns():
    """Turns in which rollouts lead elsewhere than the network alone does."""
    plain, ahead = TurnSearch(NETWORK, 300), RolloutSearch(NETWORK, 300, RULES, 24)
    starts = [turn_starts(deal)[n] for deal in range(10_000, 10_008) for n in (40, 25, 15, 9, 4)]
    return [states for states in starts if ahead.plan(states) != plain.plan(states)]


def shuffled(states, seed):
    states = board.clone(states)
    np.random.default_rng(seed).shuffle(board.stock_of(states))
    return states


def game_at(states):
    return Game.from_position(RULES, board.to_position(states))


def turn_of(name, game):
    """The agent's moves up to the next draw, in an env."""
    env = SolitaireEnv(RULES, on_illegal="raise")
    observation, info = env.reset(options={"position": game.position()})
    act = load_agent(name).start(RULES)
    while not env.game.history or env.game.history[-1].kind != "draw":
        observation, _, _, _, info = env.step(act(observation, info["action_mask"]))
    return [*map(str, env.game.history)]


def test_the_order_of_the_stock_changes_no_plan():
    search = RolloutSearch(NETWORK, 300, RULES, 24)
    stocks = [int(states["stock"][0]) for states in changed_turns()]
    assert min(stocks) <= 12 < max(stocks)  # rollouts that end in the solver, and in the network
    for states in changed_turns():
        assert search.plan(states) == search.plan(shuffled(states, 0))


def test_the_order_of_the_stock_changes_no_move_of_search_v1():
    differing = 0
    for states in changed_turns()[:4]:
        one, other = (turn_of("search-v1", game_at(shuffled(states, seed))) for seed in (0, 1))
        assert one == other
        differing += one != turn_of("search-v0", game_at(states))
    assert differing


def test_search_v1_departs_from_search_v0_where_its_stored_game_does():
    [record] = read_records(STORED / "agents/search-v1.jsonl")
    moves, agrees = record["moves"], []
    starts = [at + 1 for at, move in enumerate(moves) if move == "draw"]
    for start, stop in itertools.pairwise(starts[-30:-1]):
        game = Game.from_record(
            {key: record[key] for key in ("format", "rules", "deal")} | {"moves": moves[:start]}
        )
        if turn_of("search-v0", game) != moves[start:stop]:
            agrees.append(turn_of("search-v1", game) == moves[start:stop])
    assert sum(agrees) > len(agrees) / 2  # another processor's rounding may break a tie


def test_a_rollout_ends_where_playing_its_cards_does():
    search, narrow = RolloutSearch(NETWORK, 300, RULES, 24), TurnSearch(NETWORK, 30)
    rng, kinds = np.random.default_rng(0), set()
    for start in changed_turns():
        nodes, _ = search._candidates(start, search._search(start)[1])
        quantiles = rng.random((2, min(int(start["stock"][0]) - 1, 4)))
        found = search._outcomes(search._nodes, nodes, quantiles, {})
        for row, outcomes in zip(quantiles, found, strict=True):
            expected = []
            for node in nodes:
                states = board.clone(search._nodes["state"][node : node + 1])
                for quantile in row:
                    unseen = sorted(board.stock_of(states))
                    board.stock_of(states)[:] = [unseen.pop(int(quantile * len(unseen))), *unseen]
                    calls.try_move(states, DRAW_MOVE)
                    if len(unseen) > 1:
                        logit, line = narrow.best_afterstate(states)
                        calls.replay(states, np.array(line, np.int32))
                if len(unseen) > 1:
                    expected.append(1 / (1 + np.exp(-logit)))
                else:
                    won = solve(game_at(states), max_states=600).verdict == "winnable"
                    expected.append(1 if won else 0.3 * states["home"][0] / RULES.cards)
            # A rollout in which all the candidates meet stops there, so only differences count.
            assert outcomes - outcomes[0] == pytest.approx(
                np.array(expected) - expected[0], abs=1e-4
            )
            kinds |= {len(unseen) > 1} if np.ptp(expected) else set()
    assert kinds == {True, False}


def action_values(search, states):
    encoding = Encoding(RULES)
    actions = np.flatnonzero(encoding.mask(game_at(states))).tolist()
    return np.array(search.action_values(encoding, states, actions))


def test_the_order_of_the_stock_changes_no_value_of_an_action():
    search, plain, changed = RolloutSearch(NETWORK, 30, RULES, 2), TurnSearch(NETWORK, 30), 0
    for states in changed_turns():
        values = action_values(search, states)
        assert values.tolist() == action_values(search, shuffled(states, 0)).tolist()
        changed += values.argmax() != action_values(plain, states).argmax()
    assert changed


def test_rollouts_replace_the_gap_between_two_afterstates_with_that_of_their_outcomes():
    search = RolloutSearch(NETWORK, 300, RULES, 100)
    early = [states for states in changed_turns() if states["stock"][0] > 12]
    for states in early[:3]:
        nodes = search._candidates(states, search._search(states)[1])[0][:2]
        afterstates = search._nodes[nodes]
        quantiles = np.random.default_rng(0).random((200, 5))
        gaps = np.diff(search._outcomes(search._nodes, nodes, quantiles, {}))
        chance = 1 / (1 + np.exp(-afterstates["value"][0]))
        [judged] = np.diff(search._judge(afterstates)) * chance * (1 - chance)
        assert judged == pytest.approx(gaps.mean(), abs=4 * gaps.std() * (1 / 100 + 1 / 200) ** 0.5)
        # Afterstates with the same waste and cards home differ as the network says.
        three = afterstates[[0, 1, 1]]
        three["value"][2] -= 0.25
        assert np.diff(search._judge(three))[1] == pytest.approx(-0.25)


def test_with_one_card_left_its_hints_win_a_game_that_can_be_won():
    games = [game_at(turn_starts(deal)[1]) for deal in range(10_000, 10_008)]
    game = next(each for each in games if solve(each, max_states=5000).verdict == "winnable")
    agent = load_agent("search-v1")
    while not game.outcome and len(game.history) < 400:
        game.play(agent.hint(game))
    assert game.outcome == "won"


def test_without_a_stock_both_versions_play_the_same_games():
    old, new = (
        evaluate("fortress-of-mercy", name, "10000:10002", records=True).records
        for name in ("search-v0", "search-v1")
    )
    assert [game["moves"] for game in old] == [game["moves"] for game in new]


@pytest.mark.parametrize("rollouts", [-1, "many", 10**9])
def test_a_card_with_a_senseless_number_of_rollouts_is_refused(tmp_path, rollouts):
    good = read_weights(SHIPPED / "search-v1/marie-rose.npz")
    Weights(good.card | {"rollouts": rollouts}, good.arrays).write(tmp_path / "model.npz")
    with pytest.raises(FormatError, match=r"model\.npz: .*rollouts"):
        load_agent(tmp_path / "model.npz")
