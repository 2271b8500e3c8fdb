"""The graph observation, against a plain restatement of docs/own-network.md."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from solitaire_env import Encoding, Game, Rules, SolitaireError, sample_actions
from solitaire_env.encodings.graph import CARD_FACTS, KIND_FACTS, MOVE_TYPES, TABLE_FACTS

VARIANTS = [
    Rules.named("fortress-of-mercy"),
    Rules.named("fortress-of-mercy", merci=9, merci_target="own", head_start=10),
    Rules.named("marie-rose"),
    Rules.named("marie-rose", build="up-or-down", match="any", head_start=50),
    Rules.named("forty-thieves"),
    Rules.named("beleaguered-castle"),
    Rules(1, (1, 0, 2) * 8, runs=True, runs_to_empty=True, merci=30),
    Rules(3, (156,)),
]
KINDS = [rank + suit for rank in "A23456789TJQK" for suit in "CDHS"]


def rank(card):
    return KINDS.index(card) // 4 + 1


def fits(rules, card, onto):
    steps = (1, -1) if rules.build == "up-or-down" else (1,)
    return rank(onto) - rank(card) in steps and (rules.match == "any" or card[1] == onto[1])


def kind_facts(rules, position, card):
    tops = [rank(top) for top in position["foundations"] if top[1] == card[1]]
    tops += [0] * (rules.decks - len(tops))
    lower = [top for top in tops if top < rank(card)]
    hosts = [pile[-1] for pile in position["tableau"] if pile]
    return {
        "rank": rank(card),
        "ready": tops.count(rank(card) - 1),
        "wait": rank(card) - 1 - max(lower) if lower else 0,
        "has place": bool(lower) and any(fits(rules, card, host) for host in hosts),
        "unseen": position["stock"].count(card),
        "home": rules.decks - len(lower),
        "king": rank(card) == 13,
        "lower home": min(tops) >= rank(card) - 1,
    }


def place_facts(rules, pile, level, in_waste):
    card, buried, above = pile[level], pile[:level], pile[level:]
    pairs = list(zip(above[1:], above, strict=False))
    breaks = sum(not fits(rules, *pair) for pair in pairs)
    one_way = len({rank(upper) - rank(lower) for upper, lower in pairs}) <= 1
    built = bool(buried) and fits(rules, card, buried[-1])
    return {
        "top": not pairs,
        "movable": not pairs or (rules.runs and not in_waste and not breaks and one_way),
        "waste": in_waste,
        "depth": min(len(pairs), 15),
        "height": min(level, 15),
        "bottom": level == 0,
        "breaks": min(breaks, 7),
        "built down": built and rank(card) < rank(buried[-1]),
        "built up": built and rank(card) > rank(buried[-1]),
        "over lower": any(rank(other) < rank(card) for other in buried),
        "over lower of suit": any(rank(o) < rank(card) and o[1] == card[1] for o in buried),
    }


def expected(encoding, game):
    rules, position = game.rules, game.position()
    out = {key: np.zeros(box.shape, int) for key, box in encoding.observation_space.items()}
    kinds = {card: kind_facts(rules, position, card) for card in KINDS}
    out["kinds"][:] = [[kinds[card][name] for name in KIND_FACTS] for card in KINDS]
    piles, rows, row = [*position["tableau"], position["waste"]], [], 0
    for number, pile in enumerate(piles):
        rows.append([0, *range(row + 1, row + 1 + len(pile))])
        for level, card in enumerate(pile):
            row += 1
            facts = kinds[card] | place_facts(rules, pile, level, number == len(rules.piles))
            out["cards"][row] = [facts[name] for name in CARD_FACTS]
            over = row + 1 if level + 1 < len(pile) else 0
            out["links"][row] = rows[-1][level], over, KINDS.index(card), number
    for action in [] if game.outcome else np.flatnonzero(encoding.mask(game)):
        move = encoding.action_to_move(game, action)
        covered = rows[move.target - 1][-1] if move.target else 0
        kind = "to empty" if move.kind == "build" and not covered else move.kind
        if kind == "draw":
            moved, covered = 0, rows[-1][-1]
        elif kind == "merci":
            moved = 1 + [card for pile in piles for card in pile].index(move.card)
        else:
            moved = rows[(move.source or 0) - 1][-move.count]
        out["moves"][action] = moved, out["links"][moved, 0], covered, MOVE_TYPES.index(kind)
    stock, empty, mercis = len(position["stock"]), piles[:-1].count([]), position["merci"]
    table = {
        "stock": stock,
        "any stock": stock > 0,
        "waste": len(piles[-1]),
        "home": game.cards_home,
        "empty piles": empty,
        "any empty pile": empty > 0,
        "mercis": mercis,
        "any merci": mercis > 0,
        "decks": rules.decks,
        "piles": len(rules.piles),
        "up or down": rules.build == "up-or-down",
        "any suit": rules.match == "any",
        "runs": rules.runs,
        "runs to empty": rules.runs_to_empty,
        "merci to own pile": rules.merci_target == "own",
    }
    out["table"][:] = [table[name] for name in TABLE_FACTS]
    return out


def lists(observation):
    return {key: array.tolist() for key, array in observation.items()}


@pytest.mark.parametrize("rules", VARIANTS, ids=str)
def test_it_holds_what_the_manual_says_and_nothing_of_the_stocks_order(rules):
    env, rng = gym.make("Solitaire-v0", rules=rules, observation="graph"), np.random.default_rng(0)
    encoding = Encoding(rules, "graph")
    observation, info = env.reset(seed=0)
    for step in range(240):
        if step % 12 == 0 or info["end"]:
            game = env.unwrapped.game
            assert observation in env.observation_space
            assert lists(observation) == lists(expected(encoding, game))
            assert lists(observation) == lists(encoding.observe(game.determinize(rng)))
            assert encoding.decode(observation).key() == game.key()
        if info["end"]:
            observation, info = env.reset()
        observation, _, _, _, info = env.step(sample_actions(info["action_mask"], rng))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_vector_env_shows_what_single_envs_do(mode):
    options = {"observation": "graph", "max_episode_steps": 7}
    native = gym.make_vec("FortressOfMercy-v0", 3, autoreset_mode=mode, **options)
    singles = gym.vector.SyncVectorEnv(
        [lambda: gym.make("FortressOfMercy-v0", **options)] * 3, autoreset_mode=mode
    )
    info, _ = native.reset(seed=1)[1], singles.reset(seed=1)
    for step in range(20):
        actions = sample_actions(info["action_mask"], step)
        (ours, *_, info), (theirs, *_, other) = native.step(actions), singles.step(actions)
        assert lists(ours) == lists(theirs)
        for row in np.flatnonzero(info.get("_final_obs", [])):
            assert lists(info["final_obs"][row]) == lists(other["final_obs"][row])


def test_gymnasiums_checker_accepts_it():
    check_env(gym.make("MarieRose-v0", observation="graph").unwrapped, skip_render_check=True)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda seen: seen["cards"], "is a dict of cards"),
        (lambda seen: seen | {"links": seen["links"][1:]}, "'links'.*shape"),
        (lambda seen: seen | {"cards": seen["cards"] / 13}, "unscaled"),
        (lambda seen: seen | {"table": seen["table"] * np.nan}, "unscaled"),
        (lambda seen: seen | {"moves": seen["moves"] + 200}, "no position gives"),
        (lambda seen: seen | {"moves": seen["moves"] * 0}, "shows no position"),
    ],
)
def test_an_observation_that_makes_no_sense_is_refused(spoil, cause):
    encoding = Encoding("marie-rose", "graph")
    with pytest.raises(SolitaireError, match=cause):
        encoding.decode(spoil(encoding.observe(Game.from_deal("marie-rose", 10_000))))
