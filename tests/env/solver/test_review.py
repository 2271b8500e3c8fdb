import json
import pickle
import random

import numpy as np
import pytest
from samples import choose, endgame, make

from solitaire_agents.cli import main
from solitaire_env import (
    Encoding,
    End,
    Game,
    Move,
    Review,
    Rules,
    SolitaireError,
    action_verdicts,
    review,
    solve,
    verdicts,
    write_records,
)
from solitaire_env.engine import calls
from solitaire_env.repeats import repeating_moves

SMALL = Rules(1, (5, 5, 5, 5), build="up-or-down", runs=True, merci=1, head_start=32)
SHUFFLY = SMALL.replace(merci=0, head_start=38)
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
            assert found.cause.endswith(" merci") == (found.move.kind == "merci")
            causes.add(found.cause)
    assert {"early merci", "wrong merci", "empty pile filled"} <= causes


@pytest.mark.parametrize("avoid_repeats", [False, True])
def test_a_merci_was_early_if_an_ordinary_move_kept_the_win(avoid_repeats):
    seen = set()
    for deal in [*range(60), 722]:  # in the last, the ordinary moves lose too
        game = at_random(SMALL, deal)
        found = review(game, max_states=STATES, avoid_repeats=avoid_repeats)
        if found.finding == "mistake" and found.move.kind == "merci":
            before, encoding = after(game, found.winnable_after), Encoding(SMALL)
            labels = action_verdicts(before, max_states=STATES, avoid_repeats=avoid_repeats)
            winning = [encoding.action_to_move(before, a) for a in np.flatnonzero(labels == 1)]
            early = any(move.kind != "merci" for move in winning)
            assert found.cause == ("early merci" if early else "wrong merci")
            assert (found.better.kind != "merci") == early == ("too early" in str(found))
            seen.add((early, any(move.kind != "merci" for move in before.legal_moves)))
    assert seen == {(True, True), (False, True), (False, False)}


def test_a_merci_is_of_neither_kind_until_the_ordinary_moves_are_decided():
    games = (at_random(SMALL, deal) for deal in range(400))
    undecided = [game for game in games if review(game, max_states=100).cause == "merci"]
    assert undecided
    assert all(review(game, max_states=STATES).cause.endswith(" merci") for game in undecided)


def test_a_stored_review_that_says_only_merci_opens():
    stored = {"finding": "mistake", "move_number": 1, "move": "merci:KS-t1", "cause": "merci"}
    assert str(Review.from_dict(stored)) == "Move 1, merci:KS-t1 (merci), lost the game."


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
    found = review(at_random("marie-rose", 20_000, moves=5), max_states=20)
    assert found.finding == "unknown" and "cannot tell" in str(found)


@pytest.mark.parametrize("avoid_repeats", [False, True])
def test_it_starts_from_the_shipped_verdict(avoid_repeats):
    def reviewed(game):
        return review(game, max_states=20, avoid_repeats=avoid_repeats)

    assert verdicts("marie-rose")[10_006] == "winnable"
    found = reviewed(at_random("marie-rose", 10_006, moves=5))
    assert (found.finding, found.winnable_after, found.better) == ("unknown", 0, None)
    assert str(found).endswith("can still be won. It could be won at the start.")
    assert str(reviewed(Game.from_deal("marie-rose", 10_006))).endswith("can still be won.")

    known = verdicts("fortress-of-mercy")
    lost = at_random("fortress-of-mercy", next(d for d in known if known[d] == "unwinnable"), 1)
    assert reviewed(lost).finding == "unwinnable deal"
    with pytest.raises(SolitaireError, match="max_states"):
        review(lost, max_states=0)


def test_a_shipped_verdict_is_of_one_start_under_one_set_of_rules():
    known = verdicts("marie-rose")
    for game in [
        Game.from_deal("marie-rose", 10_006).determinize(0),
        Game.from_deal(Rules.named("marie-rose", runs=False), 10_006),
        Game.from_deal("marie-rose", next(deal for deal in known if known[deal] == "unknown")),
    ]:
        found = review(game, max_states=20)
        assert (found.finding, found.winnable_after) == ("unknown", None)


@pytest.mark.parametrize("judge", [solve, action_verdicts, review])
def test_avoiding_repeats_replays_a_long_run_only_a_few_times(judge, monkeypatch):
    game = Game.from_position("fortress", endgame(Rules.named("fortress"), "QS KS", "QH KH"))
    for move in ["t1-t3", "t3-t1"] * 200:
        game.play(move)
    replayed, replay = [], calls.replay
    monkeypatch.setattr(
        calls, "replay", lambda s, moves: replayed.extend(moves) or replay(s, moves)
    )
    judge(game, avoid_repeats=True)
    assert Move.parse("t1-t3") in repeating_moves(game)
    assert 0 < len(replayed) < 10 * len(game.history)


def shuffled_to_the_end(rules, deal):
    """The default env's game and its masks, played by always taking the last open action."""
    env = make(rules=rules)
    info, masks = env.reset(options={"deal": deal})[1], []
    while not info["end"]:
        masks.append(info["action_mask"])
        info = env.step(np.flatnonzero(masks[-1])[-1])[-1]
    return env.unwrapped.game, masks, End(info["end"])


def test_it_says_when_repeat_masking_ended_a_winnable_game():
    walled_in = 0
    for deal in range(50):
        game, _, end = shuffled_to_the_end(SHUFFLY, deal)
        found = review(game)
        assert found.finding != "still winnable"
        if found.finding == "walled in":
            assert end == End.WALLED_IN and "repeat masking" in str(found)
            assert review(game, avoid_repeats=True).cause == "repeat masking"
            walled_in += 1
    assert walled_in


def test_under_the_mask_a_mistake_had_an_open_alternative():
    encoding, causes = Encoding(SHUFFLY), set()
    for deal in range(50):
        game, masks, _ = shuffled_to_the_end(SHUFFLY, deal)
        found = review(game, avoid_repeats=True)
        assert found.avoid_repeats and found.finding in ("won", "unwinnable deal", "mistake")
        if found.finding == "mistake":
            at = found.winnable_after
            assert found.exact and found.move_number == at + 1 and found.better != found.move
            assert masks[at][encoding.move_to_action(after(game, at), found.better)]
            assert solve(after(game, at, found.better), avoid_repeats=True).verdict == "winnable"
            assert solve(after(game, at + 1), avoid_repeats=True).verdict == "unwinnable"
            only_masking = solve(after(game, at + 1)).verdict == "winnable"
            assert (found.cause == "repeat masking") == only_masking == ("repeats" in str(found))
            causes.add(found.cause)
    assert "repeat masking" in causes and len(causes) > 1


@pytest.mark.parametrize("avoid_repeats", [False, True])
def test_an_inexact_review_holds_each_claim_at_its_own_position(avoid_repeats):
    inexact = 0
    for deal in range(8):
        game, _, _ = shuffled_to_the_end(Rules.named("streets-and-alleys", head_start=8), deal)
        found = review(game, max_states=3000, avoid_repeats=avoid_repeats)
        if found.finding == "mistake":
            kept = after(game, found.winnable_after, found.better)
            lost = after(game, found.move_number)
            assert solve(kept, avoid_repeats=avoid_repeats).verdict == "winnable"
            assert solve(lost, avoid_repeats=avoid_repeats).verdict == "unwinnable"
            assert found.better != game.history[found.winnable_after]
            masked = repeating_moves(after(game, found.winnable_after))
            assert not (avoid_repeats and found.better in masked)
            inexact += not found.exact
    assert inexact


def test_a_review_knows_its_game():
    games = [at_random(SMALL, deal) for deal in range(6)]
    games += [after(games[0], 1), at_random(SMALL.replace(merci=2), 0, moves=0), after(games[0], 0)]
    games += [after(games[1], 0, *solve(after(games[1], 0)).moves)]
    for game in games:
        found = review(game, max_states=STATES)
        stored = Review.from_dict(json.loads(json.dumps(found.to_dict())))
        for copy in (found, stored, pickle.loads(pickle.dumps(found))):
            assert copy == found and copy.is_of(Game.from_record(game.to_record()))
            assert [other for other in games if copy.is_of(other)] == [game]


def test_a_review_made_by_hand_is_checked_by_its_moves():
    game = at_random(SMALL, 0)
    made = Review("mistake", 2, game.history[1], winnable_after=1)
    assert made.is_of(game) and not made.is_of(after(game, 1))
    for other in (
        Review("won"),
        Review("still winnable", winnable_after=1),
        Review("unknown", better=Move.parse("t1-t1"), winnable_after=1),
    ):
        assert not other.is_of(after(game, 2))


def test_the_command_reviews_an_agents_game_under_its_mask(tmp_path, capsys):
    games = (shuffled_to_the_end(SHUFFLY, deal)[0] for deal in range(50))
    record = next(game for game in games if review(game).finding == "walled in").to_record()
    write_records(tmp_path / "games.jsonl", [record, record | {"agent": "shuffler"}])
    for flags, expected in [
        ([], ["walled in", "mistake"]),
        (["--avoid-repeats"], ["mistake", "mistake"]),
        (["--allow-repeats"], ["walled in", "walled in"]),
    ]:
        assert main(["review", str(tmp_path / "games.jsonl"), "--json", *flags]) == 0
        lines = capsys.readouterr().out.splitlines()
        assert [json.loads(line)["finding"] for line in lines] == expected


def test_it_takes_only_a_game():
    with pytest.raises(SolitaireError, match="takes a Game"):
        review({"moves": []})
