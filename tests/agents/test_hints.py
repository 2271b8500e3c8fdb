"""Every kind of player gives hints through the one interface, and none goes in circles."""

import pytest
from evaluation_players import RULES, Chance, Lookahead, first_legal, reader

from solitaire_agents import evaluate
from solitaire_agents.loading import as_player
from solitaire_env import Encoding, Game, SolitaireError
from solitaire_env.repeats import repeating_moves

PLAYERS = [first_legal, Chance(), Lookahead(), reader, "greedy", "ppo", "solver"]


@pytest.fixture(scope="module")
def walled_in():
    records = evaluate("marie-rose", "greedy", "0:9", records=True).records
    return next(Game.from_record(record) for record in records if record["end"] == "walled in")


@pytest.mark.parametrize("given", PLAYERS)
def test_a_hint_with_only_repeats_left_says_so(walled_in, given):
    player = as_player(given)
    assert walled_in.legal_moves
    with pytest.raises(SolitaireError, match="no hint is left"):
        player.hint(walled_in)
    assert not hasattr(player, "probabilities") or player.probabilities(walled_in) == {}


@pytest.mark.parametrize("given", [first_legal, Lookahead(), reader, "greedy"])
def test_following_the_hints_gives_the_game_that_evaluate_plays(given):
    player, game = as_player(given), Game.from_deal(RULES, 1)
    [record] = evaluate(RULES, given, [1], records=True).records
    for _ in record["moves"]:
        game.play(player.hint(game))
    assert game.to_record()["moves"] == record["moves"]


def test_a_player_that_ignores_the_mask_cannot_hint_a_repeat(walled_in):
    game, encoding = walled_in.copy(), Encoding(walled_in.rules)
    while not (set(game.legal_moves) > repeating_moves(game) > set()):
        game.undo()
    action = encoding.move_to_action(game, repeating_moves(game).pop())
    with pytest.raises(SolitaireError, match="would repeat a position"):
        as_player(lambda observations, masks: [action]).hint(game)
