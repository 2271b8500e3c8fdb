"""Positions that several tests share."""

from solitaire_env import Game, Rules

MAIN_GAMES = ["fortress-of-mercy", "marie-rose"]
MINI_GAMES = ["mini-fortress", "mini-rose"]


def heaped(rules, height=None):
    """Deal 3 with `height` cards, or every card, in the first pile."""
    position = Game.from_deal(rules, 3).position()
    first, *others = position["tableau"]
    for cards in (position["stock"], *others):
        while cards and (height is None or len(first) < height):
            first.append(cards.pop())
    return Game.from_position(rules, position)


def endgame(name, *piles, waste="", stock="", **changes):
    """A game in which every card that is not listed is home."""
    rules = Rules.named(name, **changes)
    out = " ".join([*piles, waste, stock]).split()
    foundations = []
    for suit in "CDHS":
        for deck in range(rules.decks):
            home = [rank for rank in "A23456789TJQK" if out.count(rank + suit) <= deck]
            foundations += [rank + suit for rank in home[-1:]]
    tableau = [pile.split() for pile in piles] + [[]] * (len(rules.piles) - len(piles))
    position = {"waste": waste.split(), "stock": stock.split(), "foundations": foundations}
    return Game.from_position(rules, {"tableau": tableau, **position})


def after(game, *moves):
    game = game.copy()
    for move in moves:
        game.play(move)
    return game


def thrown_away():
    """A won ending, lost by its second move: only the merci can free the ten of spades."""
    start = endgame("fortress-of-mercy", "TS KS JS", "QS KH", piles=(26, 26), runs=False)
    return after(start, "t2-f", "merci:QS-t1")


def wins(game, moves):
    return after(game, *moves).outcome == "won"
