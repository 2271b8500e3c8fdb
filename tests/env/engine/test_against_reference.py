"""Holds Game, Encoding and the envs against the plain reference, over every rule switch."""

import random
from collections import Counter

import numpy as np
import pytest
import reference
from hypothesis import example, given
from hypothesis import strategies as st
from reference import Table
from samples import ROOMY, choose, deals, kind_of, make, make_vec, open_moves, starts, variants

from solitaire_env import Encoding, End, Game, IllegalMoveError, Rules


def one_tall_pile(rules, place):
    """Every card in one pile, aces on top."""
    piles = [()] * len(rules.piles)
    piles[place] = tuple(reversed(reference.pack(rules.decks)))
    return rules, Table(tuple(piles), (), (), (), rules.merci), random.Random(0)


def with_extremes(test):
    """Adds the starts that fill the engine's arrays to their ends."""
    widest = Rules(3, (6,) * 24, "up-or-down", "any", runs=True, runs_to_empty=True)
    merciful = Rules(1, (2,) * 24, runs=True, runs_to_empty=True, merci=52)
    all_stock = Rules(3, (0,) * 24)
    cards = tuple(reference.pack(3))
    for start in [
        one_tall_pile(widest, 0),
        one_tall_pile(widest, 23),
        one_tall_pile(merciful, 23),
        one_tall_pile(Rules.named("marie-rose"), 5),
        (all_stock, Table(((),) * 24, (), cards, (), 0), random.Random(0)),
        (all_stock, Table(((),) * 24, (), cards[:1], cards[1:], 0), random.Random(0)),
    ]:
        test = example(start=start)(test)
    return test


def walk(start, steps):
    """Play at random, yielding the game, its reference table and that table's moves."""
    rules, table, rng = start
    game = Game.from_position(rules, table.position())
    for _ in range(steps):
        moves = reference.moves(rules, table)
        yield game, table, moves
        if not moves:
            return
        token = choose(moves, rng)
        game.play(token)
        table = moves[token]


def test_the_reference_generator_is_splitmix64():
    assert next(reference.splitmix64(0)) == 0xE220A8397B1DCDAF


@given(variants, deals)
@example(Rules.named("marie-rose"), 2**63 - 1)
@example(Rules.named("marie-rose", head_start=155), 0)
@example(Rules.named("fortress", head_start=52), 0)
def test_deals_match(rules, deal):
    assert Table.of(Game.from_deal(rules, deal).position()) == reference.deal(rules, deal)


@with_extremes
@given(start=starts())
def test_moves_match_and_cards_are_conserved(start):
    rules = start[0]
    for game, table, moves in walk(start, 20):
        ours = Table.of(game.position())
        assert ours == table
        assert ours.cards() == Counter(reference.pack(rules.decks))
        assert sorted(map(str, game.legal_moves)) == sorted(moves)
        assert game.cards_home == len(table.home())
        assert game.outcome == (None if moves else "won" if table.won() else "lost")


@with_extremes
@given(start=starts())
def test_every_other_token_is_refused_and_changes_nothing(start):
    rules, _, rng = start
    piles = [f"t{number}" for number in range(len(rules.piles) + 2)]
    for game, table, moves in walk(start, 4):
        tokens = ["draw"]
        for _ in range(12):
            source, target = rng.choice(["w", *piles]), rng.choice(piles)
            tokens += [f"{source}-f", f"{source}-{target}"]
            tokens += [f"{source}-{target}x{rng.choice([0, 2, 2, 3, 13, 14, 257, 999])}"]
            tokens += [f"merci:{rng.choice(reference.pack(1))}-{target}"]
        for token in tokens:
            if token not in moves:
                with pytest.raises(IllegalMoveError):
                    game.play(token)
        assert Table.of(game.position()) == table


@with_extremes
@given(start=starts())
def test_undo_and_records_are_exact(start):
    rules, table, rng = start
    game, trail = Game.from_position(rules, table.position()), []
    while len(trail) < 15 and (legal := game.legal_moves):
        trail.append((game.position(), game.key(), legal))
        game.play(choose(map(str, legal), rng))
    again = Game.from_record(game.to_record())
    assert (again.position(), again.history) == (game.position(), game.history)
    for moves in reversed(range(len(game.history))):
        assert game.undo() == again.history[moves]
        assert (game.position(), game.key(), game.legal_moves) == trail[moves]


@given(start=starts())
def test_keys_tell_apart_what_a_player_can(start):
    game, _, moves = next(walk(start, 1))
    pairs = set()
    for token in start[2].sample(sorted(moves), min(len(moves), 30)):
        game.play(token)
        pairs.add((game.key(), moves[token].key()))
        game.undo()
    assert len(pairs) == len({ours for ours, _ in pairs}) == len({plain for _, plain in pairs})


@with_extremes
@given(start=starts())
def test_actions_are_the_legal_moves_and_reach_every_position(start):
    encoding, rng = Encoding(start[0]), start[2]
    for game, table, moves in walk(start, 3):
        mask = encoding.mask(game)
        if not moves:
            assert mask.all()
            continue
        actions = {str(encoding.action_to_move(game, a)): a for a in np.flatnonzero(mask).tolist()}
        assert len(actions) == mask.sum()
        assert set(actions) == {token for token in moves if reference.has_action(table, token)}
        reached = {moves[token].key() for token in actions}
        assert reached == {after.key() for after in moves.values()}
        for _ in range(5):
            token, closed = choose(moves, rng), rng.randrange(len(mask))
            if token in actions:
                assert encoding.move_to_action(game, token) == actions[token]
            else:
                with pytest.raises(ValueError, match="leftmost"):
                    encoding.move_to_action(game, token)
            if not mask[closed]:
                with pytest.raises(IllegalMoveError):
                    encoding.action_to_move(game, closed)


@pytest.mark.parametrize("kind", ["flat", "cards"])
@with_extremes
@given(start=starts())
def test_observations_hold_all_a_player_knows_and_nothing_else(kind, start):
    rules, _, rng = start
    encoding = Encoding(rules, kind)
    for game, table, _ in walk(start, 3):
        observation = encoding.observe(game)
        assert observation in encoding.observation_space
        assert Table.of(encoding.decode(observation, 0).position()).seen() == table.seen()

        shuffled = table._replace(stock=rng.sample(table.stock, len(table.stock)))
        twin = Game.from_position(rules, shuffled.position())
        assert np.array_equal(encoding.observe(twin), observation)
        assert np.array_equal(encoding.mask(twin), encoding.mask(game))
        assert twin.key() == game.key()
        assert str(game).startswith(str(twin))


def follow(env, episode, tokens):
    """Play tokens in a single env and a one-row vector env, checking all that they return."""
    rules, keywords = episode.rules, {"repeats": episode.repeats, "max_episode_steps": 10**6}
    rows = make_vec(num_envs=1, rules=rules, **keywords)
    options = {"position": episode.table.position()}
    observation, info = env.reset(options=options)
    observations, infos = rows.reset(options=options)
    to_play = rules.cards - len(episode.table.home())
    while True:
        assert End(info["end"]).name == End(infos["end"][0]).name == episode.end
        assert info["is_success"] == (episode.end == "WON")
        assert np.array_equal(infos["action_mask"][0], info["action_mask"])
        assert np.array_equal(observations[0], observation)
        if not episode.open:
            assert info["action_mask"].all()
            break
        actions = open_moves(env, info["action_mask"])
        assert actions.keys() == episode.open.keys()
        if (token := next(tokens, None)) is None:
            break
        episode.play(token)
        observation, reward, terminated, _, info = env.step(actions[token])
        observations, rewards, ended, _, infos = rows.step([actions[token]])
        assert reward == rewards[0] == pytest.approx((kind_of(token) == "home") / to_play)
        assert terminated == ended[0] == (not episode.open)
        assert not info["illegal"]
    afresh = Game.from_position(rules, episode.table.position())
    assert np.array_equal(observation, Encoding(rules).observe(afresh))
    assert Table.of(env.unwrapped.game.position()) == episode.table


@given(start=starts(), repeats=st.sampled_from(["mask", "mask", "allow"]))
@example(start=one_tall_pile(Rules.named("marie-rose"), 11), repeats="mask")
@example(start=one_tall_pile(Rules.named("fortress-of-mercy"), 0), repeats="mask")
def test_episodes_match(start, repeats):
    rules, table, rng = start
    episode = reference.Episode(rules, table, repeats)
    tokens = (choose(episode.open, rng) for _ in range(30))
    follow(make(rules=rules, repeats=repeats), episode, tokens)


def test_repeats_stay_masked_as_the_visited_table_grows():
    episode, rng = reference.Episode(ROOMY, reference.deal(ROOMY, 1)), random.Random(0)

    def shuffling():
        for _ in range(300):
            yield rng.choice([token for token in episode.open if kind_of(token) == "build"])

    follow(make(rules=ROOMY), episode, shuffling())
    assert len(episode.visited) == 301
