"""Rules, moves and Game, by example."""

import copy
import dataclasses
import json
import pickle

import numpy as np
import pytest
from samples import MAIN_GAMES, endgame, played

from solitaire_env import (
    FormatError,
    Game,
    IllegalMoveError,
    Move,
    Rules,
    RulesError,
    SolitaireError,
)

MERCY = Rules.named("fortress-of-mercy")
WINGS = (6, 5, 5, 5, 5, 5, 5, 5, 5, 6)


def tokens(game):
    return set(map(str, game.legal_moves))


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("fortress-of-mercy", (1, WINGS, "up-or-down", "suit", True, False, 1, "any", 0)),
        ("marie-rose", (3, (5,) * 12, "down", "suit", True, True, 0, "any", 0)),
        ("fortress", (1, WINGS, "up-or-down", "suit", False, False, 0, "any", 0)),
        ("forty-thieves", (2, (4,) * 10, "down", "suit", False, False, 0, "any", 0)),
        ("josephine", (2, (4,) * 10, "down", "suit", True, True, 0, "any", 0)),
        ("streets-and-alleys", (1, (7,) * 4 + (6,) * 4, "down", "any", False, False, 0, "any", 0)),
        ("beleaguered-castle", (1, (6,) * 8, "down", "any", False, False, 0, "any", 4)),
        ("mini-fortress", (1, (5,) * 4, "up-or-down", "suit", True, False, 1, "any", 32)),
        ("mini-rose", (1, (3,) * 8, "down", "suit", True, True, 0, "any", 0)),
    ],
)
def test_presets(name, fields):
    assert dataclasses.astuple(Rules.named(name)) == fields


@pytest.mark.parametrize(
    ("env_id", "name"),
    [
        ("FortressOfMercy-v0", "fortress-of-mercy"),
        ("marierose-v0", "marie-rose"),
        ("solitaire_env:MiniFortress-v0", "mini-fortress"),
        ("SOLITAIRE_ENV:MINIROSE-V0", "mini-rose"),
    ],
)
def test_an_env_id_stands_for_its_preset(env_id, name):
    assert Game.from_deal(env_id, 0).to_record()["rules"] == name
    assert Rules.named(env_id, head_start=40) == Rules.named(name, head_start=40)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Solitaire-v0", "plays any rules"),
        ("MiniRose-v1", "mini-rose, not 'MiniRose-v1'"),
        (3, "3"),
    ],
)
def test_what_names_no_one_game_is_refused(name, cause):
    with pytest.raises(RulesError, match=cause):
        Rules.named(name)


def test_rules_are_frozen_values():
    assert {MERCY, Rules(**MERCY.to_dict())} == {MERCY}
    with pytest.raises(dataclasses.FrozenInstanceError):
        MERCY.merci = 2


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"decks": 0}, "decks"),
        ({"decks": 4}, "decks"),
        ({"decks": 2}, "one-deck"),
        ({"piles": []}, "piles"),
        ({"piles": [30, 30]}, "60 cards"),
        ({"piles": [5, -1]}, "piles"),
        ({"piles": 10}, "piles"),
        ({"build": "up"}, "up-or-down"),
        ({"match": "colour"}, "match"),
        ({"runs": "no"}, "runs"),
        ({"merci": -1}, "merci"),
        ({"merci_target": None}, "merci_target"),
        ({"head_start": 53}, "head_start"),
        ({"head_start": 1.5}, "head_start"),
        ({"redeals": 1}, "redeals"),
    ],
)
def test_impossible_rules_name_the_cause(changes, cause):
    with pytest.raises(RulesError, match=cause):
        Rules.named("fortress-of-mercy", **changes)


def test_an_unknown_game_lists_the_known_ones():
    with pytest.raises(RulesError, match=r"marie-rose.*'klondike'"):
        Game.from_deal("klondike", 1)


@pytest.mark.parametrize("deal", [-1, 2**63, 10**5000, 1.0, "17", None, True], ids=type)
def test_bad_deal_numbers(deal):
    with pytest.raises(SolitaireError, match="a deal must be a whole number"):
        Game.from_deal(MERCY, deal)


def test_a_deal_never_changes():
    piles = Game.from_deal("marie-rose", np.uint64(17)).position()["tableau"]
    assert " ".join(piles[0]) == "QD 2H 2S 7D 3S"


def test_two_aces_home_leave_ten_piles_of_five():
    position = Game.from_deal(MERCY.replace(head_start=2), 0).position()
    assert position["foundations"] == ["AC", "AD"]
    assert list(map(len, position["tableau"])) == [5] * 10


@pytest.mark.parametrize(
    "token", ["draw", "w-f", "w-t2", "t3-f", "t3-t7", "t3-t7x4", "merci:7S-t4"]
)
def test_tokens_round_trip(token):
    move = Move.parse(token)
    assert str(move) == token
    assert Move.parse(f" {token.upper()} ") == move


@pytest.mark.parametrize(
    ("changes", "token", "legal"),
    [
        ({}, "t1-t2x2", True),
        ({}, "t1-t4", True),
        ({}, "t1-t9", True),
        ({}, "t1-t4x2", False),
        ({}, "t2-t1", False),
        ({}, "t3-t1", True),
        ({"build": "down"}, "t1-t2x2", True),
        ({"runs": False}, "t1-t2x2", False),
        ({"runs_to_empty": True}, "t1-t4x2", True),
        ({}, "merci:QS-t1", True),
        ({}, "merci:QS-t9", True),
        ({}, "merci:JS-t1", False),
        ({"merci_target": "own"}, "merci:QS-t1", True),
        ({"merci_target": "own"}, "merci:QS-t2", False),
    ],
)
def test_each_reading_of_the_rules(changes, token, legal):
    position = endgame(MERCY, "QS JS", "KS", "KH TS", merci=1)
    assert (token in tokens(Game.from_position(MERCY.replace(**changes), position))) == legal


def test_building_does_not_go_round_the_corner():
    game = Game.from_position(MERCY, endgame(MERCY, "2S 3S 4S 5S 6S 7S 8S 9S TS JS QS KS", "AS"))
    assert not {"t1-t2", "t2-t1"} & tokens(game)


@pytest.mark.parametrize(
    ("move", "reason"),
    [
        ("draw", "stock is empty"),
        ("w-f", "waste is empty"),
        ("t5-t1", "pile 5 is empty"),
        ("t11-f", "piles are 1 to 10"),
        ("t2-f", "no foundation is ready for KS"),
        ("t2-t1", "KS does not go on JS"),
        ("t1-t1", "another pile"),
        ("t3-t1x2", "not a run"),
        ("t1-t4x2", "one card"),
        ("merci:QS-t4", "no merci"),
        ("merci:ZZ-t4", "not a card"),
        ("hello", "not a move"),
        (7, "not a move"),
        (None, "not a move"),
        (Move("build", -1, 2), "not a move"),
    ],
)
def test_an_illegal_move_says_why_and_changes_nothing(move, reason):
    game = Game.from_position(MERCY, endgame(MERCY, "QS JS", "KS", "KH TS"))
    before = game.to_record(), game.position()
    with pytest.raises(ValueError, match=reason) as caught:
        game.play(move)
    assert caught.type is IllegalMoveError
    assert (game.to_record(), game.position()) == before


def test_outcomes():
    rules = Rules(1, (52,), merci=1)
    assert Game.from_position(rules, endgame(rules, "QS KS")).outcome == "lost"
    game = Game.from_position(rules, endgame(rules, "QS KS", merci=1))
    for token in ("merci:QS-t1", "t1-f", "t1-f"):
        assert game.outcome is None
        game.play(token)
    assert (game.outcome, game.legal_moves) == ("won", [])


def test_nothing_to_undo():
    with pytest.raises(SolitaireError, match="no move to undo"):
        Game.from_deal(MERCY, 1).undo()


@pytest.mark.parametrize("name", MAIN_GAMES)
@pytest.mark.parametrize(
    "clone", [Game.copy, copy.copy, copy.deepcopy, lambda game: pickle.loads(pickle.dumps(game))]
)
def test_copies_are_equal_and_independent(name, clone):
    game = played(name, moves=3)
    before = game.to_record(), game.position()
    twin = clone(game)
    assert (twin.to_record(), twin.position()) == before
    twin.undo()
    twin.undo()
    twin.play(twin.legal_moves[0])
    assert (game.to_record(), game.position()) == before


def test_returned_values_are_the_callers_own():
    game = played("marie-rose")
    before = json.dumps([game.position(), game.to_record()])
    game.position()["tableau"][0].clear()
    game.history.clear()
    game.to_record()["moves"].clear()
    assert json.dumps([game.position(), game.to_record()]) == before


def test_key_sets_pile_order_aside():
    games = [endgame(MERCY, "KS", "KH"), endgame(MERCY, "", "KH", "KS"), endgame(MERCY, "KS KH")]
    first, reordered, stacked = (Game.from_position(MERCY, game).key() for game in games)
    assert len({first, reordered}) == 1
    assert first != stacked


def test_determinize_reshuffles_only_the_unseen_cards():
    game = played("marie-rose")
    truth = game.position()
    guess = game.determinize(np.random.default_rng(0))
    assert guess.position()["stock"] != truth["stock"]
    assert sorted(guess.position()["stock"]) == sorted(truth["stock"])
    assert (guess.key(), guess.history, game.position()) == (game.key(), game.history, truth)
    assert Game.from_record(guess.to_record()).position() == guess.position()
    # Neither the true order nor the deal number, which would give it away, is left in the copy.
    assert guess.determinize(5).to_record() == game.determinize(5).to_record()
    assert guess.deal is None


def test_a_position_needs_only_its_tableau():
    position = Game.from_deal(MERCY, 3).position()
    assert list(position) == ["tableau", "foundations", "stock", "waste", "merci"]
    assert Game.from_position(MERCY, {"tableau": position["tableau"]}).position() == position


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tableau": [["KS"]] + [[]] * 9}, "missing: KH$"),
        ({"tableau": [["KS", "KH", "KS"]] + [[]] * 9}, "doubled: KS$"),
        ({"tableau": [["KS", "QH"]] + [[]] * 9}, "missing: KH; doubled: QH"),
        ({"tableau": [["KS", "KH"]]}, "1 piles"),
        ({"tableau": [["KS"], ["K"]] + [[]] * 8}, "pile 2: 'K' is not a card"),
        ({"tableau": ["KS KH"] + [[]] * 9}, "pile 1 must be a list"),
        ({"tableau": None}, "needs a 'tableau'"),
        ({"tableau": [["KS"]] + [[]] * 9, "waste": ["KH"]}, "stock and waste hold 1"),
        ({"merci": 2}, "merci must be"),
        ({"mercy": 0}, "no key 'mercy'"),
    ],
)
def test_an_invalid_position_names_the_cause(changes, cause):
    with pytest.raises(FormatError, match=cause):
        Game.from_position(MERCY, endgame(MERCY, "KS KH") | changes)


def test_the_text_picture():
    rules = Rules(1, (1, 1), merci=1)
    game = Game.from_position(rules, endgame(rules, "KS QS JS TS", merci=1))
    assert "Last move" not in str(game)
    position = game.position() | {"tableau": [["KS"], []], "stock": ["TS", "JS", "QS"]}
    game = Game.from_position(rules, position)
    game.play("draw")
    assert str(game).splitlines() == [
        "Foundations: KC KD KH 9S",
        "Stock: 2 cards",
        "Waste: TS",
        "Merci: 1",
        " t1  KS",
        " t2  -",
        "Last move: draw",
    ]


def test_a_bad_rng_is_named():
    with pytest.raises(SolitaireError, match="rng must be a NumPy Generator, a seed or None"):
        Game.from_deal("marie-rose", 1).determinize("seven")
