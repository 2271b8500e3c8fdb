"""`GameBatch.dead_ends`, held equal to a plain search that shares no code with the engine."""

import numpy as np
import pytest
import reference
from samples import played

from solitaire_env import End, Game, GameBatch, Rules, SolitaireError, solve

MOST = 40


def is_dead_end(game, repeats):
    table = reference.deal(game.rules, game.deal)
    episode = reference.Episode(game.rules, table, repeats)
    for move in game.history:
        episode._arrive(reference.moves(game.rules, episode.table)[str(move)])
    seen, waiting, found = episode.visited | {episode.table.key()}, [episode.table], 1
    while waiting and found <= MOST:
        if (table := waiting.pop()).won():
            return False
        for after in reference.moves(game.rules, table).values():
            if after.key() not in seen:
                seen.add(after.key())
                waiting.append(after)
                found += 1
    return found <= MOST


@pytest.mark.parametrize(("name", "moves"), [("mini-fortress", 6), ("mini-rose", 38)])
def test_a_dead_end_has_few_positions_after_it_and_no_win(name, moves):
    games = [played(Rules.named(name), deal, moves) for deal in range(10_000, 10_080)]
    found = {}
    for repeats in ("mask", "allow"):
        found[repeats] = GameBatch.from_games(games, repeats=repeats).dead_ends(MOST).tolist()
        assert found[repeats] == [is_dead_end(game, repeats) for game in games]
        assert set(found[repeats]) == {True, False}


def test_a_win_that_the_mask_forbids_does_not_count():
    games = GameBatch.from_deals("mini-fortress", "10000:10300")
    games.rollout(0)
    walled_in = games[games.end == End.WALLED_IN]
    afresh = GameBatch.from_observations(games.rules, walled_in.observe())
    assert walled_in.dead_ends().all() and not afresh.dead_ends().all()
    assert games.dead_ends().tolist() == (games.end != End.WON).tolist()


def test_with_room_for_every_position_it_agrees_with_the_solver():
    deals = range(10_000, 10_040)
    lost = [solve(Game.from_deal("mini-fortress", d)).verdict == "unwinnable" for d in deals]
    games = GameBatch.from_deals("mini-fortress", deals)
    before = games.observe()
    assert games.dead_ends(100_000).tolist() == lost and any(lost)
    assert np.array_equal(games.observe(), before) and games[:0].dead_ends().shape == (0,)


@pytest.mark.parametrize("max_states", [0, 10**7, 2.5, "many"])
def test_a_senseless_limit_is_refused(max_states):
    with pytest.raises(SolitaireError, match="max_states"):
        GameBatch.from_deals("mini-fortress", [10_000]).dead_ends(max_states)
