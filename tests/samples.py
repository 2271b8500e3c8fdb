"""Rules, positions and ways of playing for the tests of the engine and the envs."""

import functools
import random

import gymnasium as gym
import numpy as np
import reference
from hypothesis import strategies as st

from solitaire_env import Game, Rules, sample_actions

MAIN_GAMES = ["fortress-of-mercy", "marie-rose"]
PRESETS = [
    *MAIN_GAMES,
    "fortress",
    "forty-thieves",
    "josephine",
    "streets-and-alleys",
    "beleaguered-castle",
    "mini-fortress",
    "mini-rose",
]
ENV_IDS = ["FortressOfMercy-v0", "MarieRose-v0", "MiniFortress-v0", "MiniRose-v0", "Solitaire-v0"]
# Cards can be moved about for thousands of steps without going home or repeating a position.
ROOMY = Rules(1, (2,) * 24, build="up-or-down", match="any", runs=True, head_start=20)

chance = st.integers(0, 2**32).map(random.Random)
deals = st.integers(0, 2**63 - 1)


@st.composite
def any_rules(draw):
    """Rules with every switch drawn on its own. Hypothesis alone would favour the dullest."""
    rng = draw(chance)
    decks = rng.choice([1, 1, 2, 3])
    count = rng.choice([1, 2, 3, 4, 5, 6, 8, 10, 13, 24])
    piles = [0] * count
    for _ in range(rng.choice([52 * decks, rng.randint(0, 52 * decks)])):
        piles[rng.randrange(count)] += 1
    return Rules(
        decks=decks,
        piles=tuple(piles),
        build=rng.choice(["down", "up-or-down"]),
        match=rng.choice(["suit", "any"]),
        runs=rng.random() < 0.7,
        runs_to_empty=rng.random() < 0.5,
        merci=rng.choice([0, 1, 2]) if decks == 1 else 0,
        merci_target=rng.choice(["any", "own"]),
        head_start=rng.choice([0, 0, rng.randint(0, 52 * decks)]),
    )


variants = st.one_of(any_rules(), any_rules(), st.sampled_from(PRESETS).map(Rules.named))


def random_table(rules, rng):
    """A valid position that play rarely reaches: long runs, empty piles, tall piles, endgames."""
    cards, foundations = reference.pack(rules.decks), []
    low, high = rng.choice([(0, 0), (0, 4), (0, 13), (9, 13)])
    for suit in reference.SUITS * rules.decks:
        home = [rank + suit for rank in reference.RANKS[: rng.randint(low, high)]]
        foundations += home[-1:]
        for card in home:
            cards.remove(card)
    rng.shuffle(cards)

    undealt = rng.randint(0, min(rules.stock_size, len(cards)))
    drawn = rng.randint(0, undealt)
    stock, waste, cards = cards[drawn:undealt], cards[:drawn], cards[undealt:]
    piles = [[] for _ in rules.piles]
    used = rng.sample(piles, rng.choice([1, len(piles), rng.randint(1, len(piles))]))
    tidiness = rng.choice([0.3, 0.8, 1.0])
    while cards:
        pile = rng.choice(used)
        pile.append(cards.pop())
        while rng.random() < tidiness and (
            card := next((card for card in cards if reference.fits(rules, card, pile[-1])), None)
        ):
            cards.remove(card)
            pile.append(card)
    merci = rng.randint(0, rules.merci)
    position = {"tableau": piles, "foundations": foundations, "stock": stock, "waste": waste}
    return reference.Table.of({**position, "merci": merci})


@st.composite
def starts(draw):
    """Rules, a table, and a source of choices for playing on."""
    rules, rng = draw(variants), draw(chance)
    dealt = rng.random() < 0.3
    table = reference.deal(rules, rng.getrandbits(63)) if dealt else random_table(rules, rng)
    return rules, table, rng


def kind_of(token):
    if token == "draw" or token.startswith("merci"):
        return token[:5]
    return "home" if token.endswith("-f") else "waste" if token[0] == "w" else "build"


def choose(tokens, rng):
    """A random move. Its kind is chosen first, or the many mercis would crowd out the rest."""
    by_kind = {}
    for token in tokens:
        by_kind.setdefault(kind_of(token), []).append(token)
    weights = [{"build": 4, "merci": 3}.get(kind, 1) for kind in by_kind]
    return rng.choice(rng.choices(list(by_kind.values()), weights)[0])


def played(rules, deal=17, moves=30):
    """A game some way in."""
    game, rng = Game.from_deal(rules, deal), random.Random(deal)
    while len(game.history) < moves and not game.outcome:
        game.play(choose(map(str, game.legal_moves), rng))
    return game


def endgame(rules, *piles, merci=0):
    """A one-deck position with these piles, such as "KS QS", and every other card home."""
    tableau = [pile.split() for pile in piles]
    tableau += [[] for _ in range(len(rules.piles) - len(piles))]
    out = {card for pile in tableau for card in pile}
    tops = {card[1]: card for card in reference.pack(1) if card not in out}
    return {"tableau": tableau, "foundations": list(tops.values()), "merci": merci}


def make(env_id="Solitaire-v0", **keywords):
    return gym.make(f"solitaire_env:{env_id}", **keywords)


def make_vec(env_id="Solitaire-v0", num_envs=4, **keywords):
    return gym.make_vec(f"solitaire_env:{env_id}", num_envs=num_envs, **keywords)


def open_moves(env, mask):
    """The token of each action that a mask allows, and its action."""
    actions = np.flatnonzero(mask).tolist()
    return {str(env.unwrapped.action_to_move(action)): action for action in actions}


def assert_same(ours, theirs, where="result"):
    """Equal in structure, dtype and value."""
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys(), where
        for key in ours:
            assert_same(ours[key], theirs[key], f"{where}[{key!r}]")
    elif isinstance(ours, tuple) or getattr(ours, "dtype", None) == np.dtype(object):
        for place, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{where}[{place}]")
    else:
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype, where
        assert np.array_equal(ours, theirs), where


@functools.cache
def shuffled(moves):
    """A game of ROOMY in which cards have only been moved about, and no position repeated."""
    env, rng = make(rules=ROOMY).unwrapped, np.random.default_rng(0)
    mask = env.reset(options={"deal": 1})[1]["action_mask"]
    for _ in range(moves):
        mask[: 2 + len(ROOMY.piles)] = 0  # the draw, and the moves home
        mask = env.step(sample_actions(mask, rng))[4]["action_mask"]
    return env.game
