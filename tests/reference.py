"""The rules of docs/rules.md, slowly and plainly. It shares no code with the engine."""

import functools
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

RANKS = "A23456789TJQK"
SUITS = "CDHS"


class Table(NamedTuple):
    tableau: tuple
    foundations: tuple  # sorted
    stock: tuple
    waste: tuple
    merci: int

    @classmethod
    def of(cls, position):
        return cls(
            tuple(map(tuple, position["tableau"])),
            tuple(sorted(position["foundations"])),
            tuple(position["stock"]),
            tuple(position["waste"]),
            position["merci"],
        )

    def position(self):
        lists = {key: list(getattr(self, key)) for key in ("foundations", "stock", "waste")}
        return {"tableau": [list(pile) for pile in self.tableau], **lists, "merci": self.merci}

    def seen(self):
        """What a player sees."""
        return self._replace(stock=tuple(sorted(self.stock)))

    def key(self):
        """What a player sees, pile order aside."""
        return tuple(sorted(self.tableau)), self.foundations, self.waste, self.merci

    def home(self):
        return [low + top[1] for top in self.foundations for low in RANKS[: rank(top)]]

    def cards(self):
        return Counter([*self.home(), *self.stock, *self.waste, *sum(self.tableau, ())])

    def won(self):
        return not (any(self.tableau) or self.stock or self.waste)


@functools.cache
def rank(card):
    return RANKS.index(card[0]) + 1


def pack(decks):
    return [low + suit for _ in range(decks) for suit in SUITS for low in RANKS]


def splitmix64(state):
    while True:
        state = z = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


def deal(rules, number):
    cards = pack(rules.decks)
    # The pack is by deck and suit already, and sorting is stable.
    lowest = sorted(range(len(cards)), key=lambda i: rank(cards[i]))[: rules.head_start]
    foundations = ()
    for i in lowest:
        foundations = sent_home(foundations, cards[i])
    cards = [card for i, card in enumerate(cards) if i not in lowest]

    numbers = splitmix64(number)
    for i in range(len(cards) - 1, 0, -1):
        j = next(numbers) % (i + 1)
        cards[i], cards[j] = cards[j], cards[i]

    piles = [[] for _ in rules.piles]
    for row in range(max(rules.piles)):
        for pile, size in zip(piles, rules.piles, strict=True):
            if row < size and cards:
                pile.append(cards.pop(0))
    return Table(tuple(map(tuple, piles)), foundations, tuple(cards), (), rules.merci)


def sent_home(foundations, card):
    """The foundations with the card on them, or None if none takes it."""
    tops = list(foundations)
    if rank(card) > 1:
        below = RANKS[rank(card) - 2] + card[1]
        if below not in tops:
            return None
        tops.remove(below)
    return tuple(sorted([*tops, card]))


def fits(rules, card, onto):
    steps = (-1, 1) if rules.build == "up-or-down" else (-1,)
    return rank(card) - rank(onto) in steps and (rules.match == "any" or card[1] == onto[1])


def is_run(rules, cards):
    pairs = list(pairwise(cards))
    ways = {rank(upper) - rank(lower) for lower, upper in pairs}
    return len(ways) <= 1 and all(fits(rules, upper, lower) for lower, upper in pairs)


def moves(rules, table):
    """The token of every legal move, and the table that it leads to."""
    found = {}
    if table.stock:
        found["draw"] = table._replace(stock=table.stock[1:], waste=(*table.waste, table.stock[0]))

    lifts = [("w", table.waste[-1:], table._replace(waste=table.waste[:-1]))] if table.waste else []
    for source, pile in enumerate(table.tableau):
        for count in range(1, len(pile) + 1):
            if count > 1 and not (rules.runs and is_run(rules, pile[-count:])):
                break
            lifts.append((f"t{source + 1}", pile[-count:], _with(table, source, pile[:-count])))
    for source, cards, rest in lifts:
        if len(cards) == 1 and (tops := sent_home(table.foundations, cards[0])):
            found[f"{source}-f"] = rest._replace(foundations=tops)
        for target, pile in enumerate(table.tableau):
            welcome = (
                fits(rules, cards[0], pile[-1]) if pile else len(cards) == 1 or rules.runs_to_empty
            )
            if welcome and source != f"t{target + 1}":
                unit = f"x{len(cards)}" if len(cards) > 1 else ""
                found[f"{source}-t{target + 1}{unit}"] = _with(rest, target, pile + cards)

    for source, pile in enumerate(table.tableau if table.merci else ()):
        for depth, card in enumerate(pile):
            rest = _with(table, source, pile[:depth] + pile[depth + 1 :])
            rest = rest._replace(merci=table.merci - 1)
            for target in range(len(rules.piles)) if rules.merci_target == "any" else [source]:
                after = _with(rest, target, (*rest.tableau[target], card))
                if after.tableau != table.tableau:
                    found[f"merci:{card}-t{target + 1}"] = after
    return found


def _with(table, place, pile):
    return Table((*table.tableau[:place], pile, *table.tableau[place + 1 :]), *table[1:])


def has_action(table, token):
    """False for a move, other than a merci, to an empty pile that is not the leftmost."""
    if token == "draw" or token.startswith("merci") or token.endswith("-f"):
        return True
    target = int(token.rpartition("t")[2].partition("x")[0]) - 1
    return bool(table.tableau[target]) or target == table.tableau.index(())


class Episode:
    """What an env should allow, with every position of the episode remembered."""

    def __init__(self, rules, table, repeats="mask"):
        self.rules, self.repeats, self.visited = rules, repeats, set()
        self._arrive(table)

    def play(self, token):
        self._arrive(self.open[token])

    def _arrive(self, table):
        self.table = table
        if self.repeats == "mask":
            self.visited.add(table.key())
        legal = moves(self.rules, table)
        self.open = {
            token: after
            for token, after in legal.items()
            if has_action(table, token) and after.key() not in self.visited
        }
        stuck = "WALLED_IN" if legal else "WON" if table.won() else "LOST"
        self.end = "PLAYING" if self.open else stuck
