"""The `search` agent's value function."""

import numpy as np
import pytest
from samples import endgame, played

from solitaire_agents import evaluate, load_agent
from solitaire_agents.search.agent import shipped_value_network
from solitaire_agents.search.turns import TurnSearch
from solitaire_env import Encoding, Game, Rules, SolitaireError, verdicts
from solitaire_env.engine import board
from solitaire_env.game import state_of


def values_of(games):
    encoding = Encoding(games[0].rules)
    batch = (np.array([*map(show, games)]) for show in (encoding.observe, encoding.mask))
    return load_agent("search").value(games[0].rules)(*batch)


def test_with_a_stock_it_is_the_value_that_the_search_maximises():
    search, afterstates, logits = (
        TurnSearch(shipped_value_network(Rules.named("marie-rose")), 30),
        [],
        [],
    )
    for deal in range(10_000, 10_006):
        game = played("marie-rose", deal, 10)
        logit, codes = search.best_afterstate(state_of(game))
        for move in board.to_moves(state_of(game), codes):
            game.play(move)
        afterstates.append(game)
        logits.append(logit)
    values = values_of(afterstates)
    assert values.dtype == np.float32 and len(set(values)) > 3
    assert np.allclose(values, 1 / (1 + np.exp(-np.array(logits))), atol=1e-4)


def test_after_the_last_draw_it_says_how_the_game_ends():
    report, games = evaluate("marie-rose", "search-v0", "10000:10004", records=True), []
    for record in report.records:
        last_draw = max(at for at, move in enumerate(record["moves"]) if move == "draw")
        games.append(Game.from_record(record | {"moves": record["moves"][: last_draw + 1]}))
    assert (values_of(games) == 1).tolist() == [row["won"] for row in report.rows]
    assert 0 < report.wins < 4


def test_without_a_stock_it_is_the_solvers_verdict():
    rules = Rules.named("fortress-of-mercy")
    games = [Game.from_deal(rules, deal) for deal in (8, 9)]
    assert [verdicts(rules)[deal] for deal in (8, 9)] == ["winnable", "unwinnable"]
    assert values_of([*games, Game.from_position(rules, endgame(rules))]).tolist() == [1, 0, 1]


def test_a_batch_of_another_shape_is_refused():
    with pytest.raises(SolitaireError, match="shape"):
        load_agent("search").value("marie-rose")(np.zeros((2, 5)), np.ones((2, 5), bool))


def test_a_mask_that_makes_no_sense_is_refused():
    game, encoding = Game.from_deal("marie-rose", 10_000), Encoding("marie-rose")
    observation, mask, agent = encoding.observe(game), encoding.mask(game), load_agent("search")
    for wrong in (np.where(mask, 0, -np.inf), np.zeros_like(mask), mask[:5]):
        with pytest.raises(SolitaireError, match="mask"):
            agent.start("marie-rose")(observation, wrong)
        with pytest.raises(SolitaireError, match="mask"):
            agent.value("marie-rose")(observation[None], wrong[None])
