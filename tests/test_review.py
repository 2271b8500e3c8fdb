import json
import random

import pytest
from samples import choose, endgame

from solitaire_env import Game, Rules, SolitaireError, review, solve, verdicts

SMALL = Rules(1, (5, 5, 5, 5), build="up-or-down", runs=True, merci=1, head_start=32)
STATES = 200_000


def at_random(rules, deal, moves=25):
    game, rng = Game.from_deal(rules, deal), random.Random(deal)
    while not game.outcome and len(game.history) < moves:
        game.play(choose(map(str, game.legal_moves), rng))
    return game


def after(game, moves, *more):
    record = game.to_record()
    return Game.from_record(record | {"moves": [*record["moves"][:moves], *map(str, more)]})


def test_the_named_move_is_the_one_that_lost_the_game():
    causes = set()
    for deal in range(150):
        game = at_random(SMALL, deal)
        found = review(game, max_states=STATES)
        assert not found.hindsight
        if found.finding == "mistake":
            assert found.exact and found.move == game.history[found.move_number - 1]
            assert solve(after(game, found.move_number)).verdict == "unwinnable"
            assert solve(after(game, found.move_number - 1, found.better)).verdict == "winnable"
            assert f"Move {found.move_number}, {found.move}" in str(found)
            assert (found.cause == "merci") == (found.move.kind == "merci")
            causes.add(found.cause)
    assert {"merci", "empty pile filled"} <= causes


def test_games_with_no_mistake():
    lost = next(
        d for d, verdict in verdicts("fortress-of-mercy").items() if verdict == "unwinnable"
    )
    assert review(at_random("fortress-of-mercy", lost)).finding == "unwinnable deal"
    game = Game.from_position(SMALL, endgame(SMALL, "KS"))
    assert (review(game).finding, str(review(game).better)) == ("still winnable", "t1-f")
    game.play("t1-f")
    assert review(game).finding == "won"


def test_with_a_stock_it_is_hindsight():
    found = review(
        at_random(Rules.named("marie-rose", head_start=80), 1, moves=3), max_states=STATES
    )
    assert found.hindsight and str(found).startswith("In hindsight")
    assert json.loads(json.dumps(found.to_dict()))["hindsight"] is True


def test_it_says_when_the_solver_cannot_tell():
    found = review(at_random("marie-rose", 10_000, moves=5), max_states=20)
    assert found.finding == "unknown" and "cannot tell" in str(found)


def test_it_says_when_repeat_masking_ended_a_winnable_game():
    from solitaire_agents import evaluate

    def shuffler(observations, masks):
        return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)

    rules = SMALL.replace(merci=0, head_start=38)
    report = evaluate(rules, shuffler, "0:200", review=True)
    ends = {row["deal"]: row["end"] for row in report.rows}
    walled_in = {
        deal: found for deal, found in report.reviews.items() if found.finding == "walled in"
    }
    assert walled_in and "still winnable" not in report.findings
    for deal, found in walled_in.items():
        assert ends[deal] == "walled in" and "repeat masking" in str(found)


def test_it_takes_only_a_game():
    with pytest.raises(SolitaireError, match="takes a Game"):
        review({"moves": []})
