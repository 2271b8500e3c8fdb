"""The observations and the action numbers are as docs/environments.md says, value for value."""

from collections import Counter

import env_tables
import reference
from hypothesis import given
from reference import RANKS, SUITS, rank
from samples import choose, starts

from solitaire_env import Encoding, Game

CARDS = [low + suit for low in RANKS for suit in SUITS]


def foundations(rules, table):
    """The suit and height of each foundation: a deck at a time, the highest of each suit first."""
    heights = {suit: [rank(top) for top in table.foundations if top[1] == suit] for suit in SUITS}
    heights = {suit: sorted(some, reverse=True) + [0] * 3 for suit, some in heights.items()}
    return [(suit, heights[suit][deck]) for deck in range(rules.decks) for suit in SUITS]


def pile_features(rules, table, pile):
    run = max(
        n for n in range(min(len(pile), 13) + 1) if reference.is_run(rules, pile[::-1][:n][::-1])
    )
    top, under = (pile[-1 - covered] if covered < len(pile) else None for covered in (0, run))
    return [
        rank(top) / 16 if top else 0,
        SUITS.index(top[1]) / 4 if top else 0,
        run / 16,
        rank(under) / 16 if under else 0,
        min(len(pile), 16) / 16,
        *(bool(card and reference.sent_home(table.foundations, card)) for card in (top, under)),
    ]


def flat(rules, table):
    piles, values = [*table.tableau, table.waste], []
    for pile in piles:
        values += [0, *((CARDS.index(card) + 4) / 64 for card in pile)]
    values += [0] * (rules.cards + len(piles) - len(values))
    if rules.cards > sum(rules.piles):
        values += [table.stock.count(card) / 4 for card in CARDS]
    for section in zip(*(pile_features(rules, table, pile) for pile in piles), strict=True):
        values += section
    values += [height / 16 for _, height in foundations(rules, table)]
    values += [len(cards) / 256 for cards in (table.stock, table.waste, table.home())]
    return [*values, min(table.tableau.count(()), 4) / 4, table.merci > 0, table.merci / 64]


def tokens(rules, table):
    places = [(0, number, pile) for number, pile in enumerate(table.tableau)]
    places.append((1, 0, table.waste))
    for number, (suit, height) in enumerate(foundations(rules, table)):
        places.append((2, number, [low + suit for low in RANKS[:height]]))
    rows = [
        [CARDS.index(card), zone, number, depth]
        for zone, number, pile in places
        for depth, card in enumerate(reversed(pile))
    ]
    rows += [[card, 3, 0, 0] for card in sorted(map(CARDS.index, table.stock))]
    return [*rows, [52, 4, 0, table.merci]]


def action(rules, table, move):
    piles = len(rules.piles)
    ways = 2 if rules.build == "up-or-down" else 1
    lengths = 13 if rules.runs and rules.runs_to_empty else 1
    home, waste, build = 1, piles + 2, 2 * piles + 2
    to_empty = build + piles * piles * ways
    merci = to_empty + piles * lengths
    source, target = (move.source or piles + 1) - 1, (move.target or 1) - 1
    if move.kind == "draw":
        return 0
    if move.kind == "home":
        return home + source
    if move.kind == "merci":
        return merci + CARDS.index(move.card) * piles + target
    if move.source is None:
        return waste + target
    if not table.tableau[target]:
        return to_empty + source * lengths + move.count - 1
    up = rank(table.tableau[source][-move.count]) > rank(table.tableau[target][-1])
    return build + (source * piles + target) * ways + up


@given(start=starts())
def test_observations_and_actions(start):
    rules, table, rng = start
    encoding, game = Encoding(rules), Game.from_position(rules, table.position())
    for _ in range(8):
        table, shown = reference.Table.of(game.position()), Counter()
        assert encoding.observe(game).tolist() == flat(rules, table)
        assert Encoding(rules, "cards").observe(game).tolist() == tokens(rules, table)
        for move in (legal := game.legal_moves):
            shown[move.kind] += 1
            if shown[move.kind] <= 20 and reference.has_action(table, str(move)):
                assert encoding.move_to_action(game, move) == action(rules, table, move)
        if legal:
            game.play(choose(map(str, legal), rng))


def test_the_manual_has_the_live_tables():
    page = env_tables.PAGE.read_text("utf-8")
    assert page == env_tables.refreshed(page), "run: python tests/env_tables.py"
