"""GameBatch, held equal to `Game` and the env."""

import copy
import itertools
import pickle
import tracemalloc
from collections import Counter
from operator import setitem

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import (
    MAIN_GAMES,
    ROOMY,
    assert_same,
    endgame,
    make,
    make_vec,
    played,
    shuffled,
    starts,
)

from solitaire_env import (
    Encoding,
    End,
    FormatError,
    Game,
    IllegalMoveError,
    Rules,
    RulesError,
    SolitaireError,
    sample_actions,
)
from solitaire_env.batch import GameBatch
from solitaire_env.cards import CODES, FIRST_CARD
from solitaire_env.encodings import encoding
from solitaire_env.encodings.cards import Cards
from solitaire_env.encodings.kind import ObservationKind, take
from solitaire_env.wrappers import MaskInObservation, VectorMaskInObservation

KINDS = ["flat", "cards", "graph"]
MERCY = Rules.named("fortress-of-mercy")
repeat_modes = st.sampled_from(["mask", "mask", "allow"])


def everything(games):
    """All that a batch shows, with its stocks."""
    positions = tuple(games.game(row).to_text() for row in range(len(games)))
    return games.observe(), games.masks(), games.end, games.cards_home, games.unseen, positions


def under_way(rows=6, steps=40, **keywords):
    envs = make_vec("MarieRose-v0", rows, **keywords)
    observations, info = envs.reset(seed=0)
    for step in range(steps):
        observations, *_, info = envs.step(sample_actions(info["action_mask"], step))
    return envs, observations, info


def with_repeats(rules):
    return GameBatch.from_deals(rules, [1], repeats="allow")


def started(start, repeats):
    rules, table, rng = start
    env = make(rules=rules, repeats=repeats).unwrapped
    observation, info = env.reset(options={"position": table.position()})
    return env, observation, info, np.random.default_rng(rng.getrandbits(32))


@given(start=starts(), repeats=repeat_modes)
def test_it_equals_the_env_and_the_game_move_for_move(start, repeats):
    env, observation, info, rng = started(start, repeats)
    game = env.game
    games = GameBatch.from_games([game], repeats=repeats)
    for _ in range(25):
        assert_same(games.observe()[0], observation)
        assert_same(games.masks()[0], info["action_mask"])
        assert (games.end[0], games.cards_home[0]) == (info["end"], game.cards_home)
        action = sample_actions(info["action_mask"], rng)
        [move] = games.moves([action])
        assert move == (None if info["end"] else env.action_to_move(action))
        if move:
            game.play(move)
        observation, reward, _, _, info = env.step(action)
        assert games.step([action]).tolist() == [reward]

    assert games.game(0).position() == game.position()
    stock = Counter(CODES[card] - FIRST_CARD for card in game.position()["stock"])
    assert games.unseen[0].tolist() == [stock[card] for card in range(52)]
    assert_same(everything(GameBatch.from_games([game], repeats=repeats)), everything(games))
    assert_same(everything(GameBatch.from_env(env))[:-1], everything(games)[:-1])
    for kind in KINDS:
        shown = games.observe(kind)
        assert_same(take(shown, 0), Encoding(game.rules, kind).observe(game))
        assert_same(GameBatch.from_observations(game.rules, shown).observe(kind), shown)


@given(start=starts(), repeats=repeat_modes)
def test_successors_are_the_envs_next_steps(start, repeats):
    env, _, info, rng = started(start, repeats)
    for _ in range(6):
        info = env.step(sample_actions(info["action_mask"], rng))[4]
    games, state = GameBatch.from_games([env.game] * 2, repeats=repeats), env.get_state()
    before = everything(games)
    parents, actions, children = games.successors()
    assert_same(everything(games), before)

    expected = [] if info["end"] else np.flatnonzero(info["action_mask"]).tolist()
    assert [*zip(parents, actions, strict=True)] == [*itertools.product([0, 1], expected)]
    observations, masks, ends = children.observe(), children.masks(), children.end
    for child in rng.permutation(len(children))[:20]:
        env.set_state(state)
        observation, _, _, _, after = env.step(actions[child])
        assert_same((observations[child], masks[child]), (observation, after["action_mask"]))
        assert ends[child] == after["end"]


@given(start=starts(), repeats=repeat_modes)
def test_each_move_of_a_rollout_is_an_open_one(start, repeats):
    rules, table, _ = start
    games = GameBatch.from_games([Game.from_position(rules, table.position())], repeats=repeats)
    for seed in range(20):
        _, actions, children = games.successors()
        before = games[:]
        [reward] = games.rollout(seed, 1)
        if not len(children):
            assert (reward, games.end[0]) == (0, before.end[0])
            break
        same = (children.observe() == games.observe()).all(axis=1)
        same &= (children.masks() == games.masks()).all(axis=1) & (children.end == games.end)
        assert same.any()
        assert before.step(actions[same][:1]) == pytest.approx(reward)


@pytest.mark.parametrize("game", [played("marie-rose"), Game.from_deal(MERCY, 1)], ids=MAIN_GAMES)
def test_a_rollout_picks_uniformly(game):
    games = GameBatch.from_games([game])
    children = games.successors()[2]
    copies = games[np.zeros(60 * len(children), int)]
    copies.rollout(0, 1)
    counts, expected = (Counter(map(bytes, batch.observe())) for batch in (copies, children))
    assert counts.keys() == expected.keys()
    spread = sum((counts[key] - 60 * ways) ** 2 / (60 * ways) for key, ways in expected.items())
    assert spread < len(expected) + 4 * (2 * len(expected)) ** 0.5


@pytest.mark.parametrize("name", MAIN_GAMES)
def test_a_rollout_ends_every_game_and_pays_for_its_cards(name):
    games = GameBatch.from_deals(name, range(300))
    again = games[:]
    rewards = games.rollout(5)
    assert (games.end != End.PLAYING).all()
    assert rewards == pytest.approx(games.cards_home / games.rules.cards)
    assert_same(again.rollout(np.random.default_rng(5), 10**6), rewards)
    for row in range(20):
        outcome = {End.WON: "won", End.LOST: "lost", End.WALLED_IN: None}[games.end[row]]
        assert games.game(row).outcome == outcome


def test_a_rollout_takes_max_steps_exactly_however_it_is_sliced():
    only_draws = GameBatch.from_deals(Rules(3, (1,)), [0])[np.zeros(6000, int)]
    only_draws.rollout(0, 0)
    assert (only_draws.unseen.sum(axis=1) == 155).all()
    only_draws.rollout(0, 100)
    home_or_drawn = 155 - only_draws.unseen.sum(axis=1) + only_draws.cards_home
    assert home_or_drawn.max() == 100
    with pytest.raises(SolitaireError, match="max_steps"):
        GameBatch.from_deals(MERCY, [1], repeats="allow").rollout(0)


@pytest.mark.parametrize("source", ["env", *KINDS, "determinize"])
def test_the_order_of_the_stock_changes_nothing_that_a_fair_batch_gives(source):
    position, results = played("marie-rose").position(), []
    for stock in (position["stock"], position["stock"][::-1]):
        env = make("MarieRose-v0", observation=source if source in KINDS else "flat")
        observation, _ = env.reset(options={"position": position | {"stock": stock}})
        if source == "env":
            games = GameBatch.from_env(env, 1)
        elif source == "determinize":
            games = GameBatch.from_games([env.unwrapped.game]).determinize(1)
        else:
            games = GameBatch.from_observations("marie-rose", observation, 1)
        children = games.successors()[2]
        results.append((everything(games), children.rollout(2, 50), everything(children)))
        assert games.game(0).position()["stock"] != stock
        assert games.game(0).deal is None
    assert_same(*results)


def test_a_reshuffle_is_uniform_and_can_choose_the_next_card():
    rules = Rules(1, (1,))
    position = endgame(rules, "KS QS KH KD KC") | {"tableau": [["KS"]]}
    game = Game.from_position(rules, position | {"stock": ["QS", "KH", "KD", "KC"]})
    games = GameBatch.from_games([game])[np.zeros(1200, int)]

    def orders(batch):
        return Counter(tuple(batch.game(row).position()["stock"]) for row in range(len(batch)))

    free = orders(games.determinize(0))
    assert len(free) == 24 and 25 < min(free.values()) <= max(free.values()) < 80
    chosen = orders(games[:300].determinize(0, CODES["KD"] - FIRST_CARD))
    assert len(chosen) == 6 and {order[0] for order in chosen} == {"KD"}
    assert orders(games[:1]) == {("QS", "KH", "KD", "KC"): 1}


def test_next_cards_give_every_draw_of_several_decks():
    games = GameBatch.from_games([played("marie-rose")])
    cards = np.flatnonzero(games.unseen[0])
    draws = games[np.zeros(len(cards) + 1, int)].determinize(0, [*cards, -1])
    assert (draws.unseen == games.unseen).all()
    for row in range(len(draws)):
        assert sorted(draws.game(row).position()["stock"]) == sorted(
            games.game(0).position()["stock"]
        )
    draws.step(np.zeros(len(draws), int))
    assert (games.unseen - draws.unseen).argmax(axis=1)[:-1].tolist() == cards.tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_from_env_takes_any_vector_env_and_leaves_it_alone(mode, kind):
    envs, observations, info = under_way(observation=kind, vectorization_mode=mode)
    twin, _, _ = under_way(observation=kind, vectorization_mode=mode)
    games = GameBatch.from_env(VectorMaskInObservation(envs), 0)
    assert_same((games.observe(kind), games.masks()), (observations, info["action_mask"]))
    games.rollout(0, 10)
    actions = sample_actions(info["action_mask"], 0)
    assert_same(envs.step(actions), twin.step(actions))


def test_from_env_follows_the_envs_repeats_unless_told():
    env = MaskInObservation(make(rules=MERCY))
    env.reset(options={"position": endgame(MERCY, "JS KS", "QS")})
    env.step(env.unwrapped.move_to_action("t2-t1"))
    assert GameBatch.from_env(env).end.tolist() == [End.WALLED_IN]
    assert GameBatch.from_env(env, repeats="allow").end.tolist() == [End.PLAYING]

    free = make(rules=MERCY, repeats="allow")
    mask = free.reset(options={"position": endgame(MERCY, "KS", "JS KH QS")})[1]["action_mask"]
    assert_same(GameBatch.from_env(free).masks()[0], mask)
    with pytest.raises(IllegalMoveError, match="repeats"):
        GameBatch.from_env(free, repeats="mask").step([free.unwrapped.move_to_action("t1-t3")])


def test_from_deals_holds_the_true_stocks():
    games = GameBatch.from_deals("marie-rose", "17:20")
    for row, deal in enumerate([17, 18, 19]):
        assert games.game(row).position() == Game.from_deal("marie-rose", deal).position()
    assert_same(everything(GameBatch.from_deals("marie-rose", iter([19]))), everything(games[-1]))


@pytest.mark.parametrize(
    "rows", [slice(None, None, -2), [3, 3, -1], np.arange(6) % 2 == 0, range(2), np.uint8([5]), []]
)
def test_rows_are_chosen_as_in_numpy_and_are_independent(rows):
    games = GameBatch.from_env(under_way()[0], 0)
    before, chosen = everything(games), games[rows]
    for got, whole in zip(everything(chosen), before, strict=True):
        got, wanted = np.array(got), np.array(whole)[rows]
        assert got.shape == wanted.shape and got.tolist() == wanted.tolist()
    chosen.rollout(0, 20)
    assert_same(everything(games), before)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda b: pickle.loads(pickle.dumps(b))]
)
def test_a_copy_plays_on_alike(clone):
    games = GameBatch.from_env(under_way()[0], 0)
    twin = clone(games)
    assert_same((twin.rollout(0, 99), everything(twin)), (games.rollout(0, 99), everything(games)))


def along_a_game(start, repeats="mask"):
    """A game after each of some random moves, and its batch."""
    env, _, info, rng = started(start, repeats)
    games = [env.game]
    for _ in range(11):
        info = env.step(sample_actions(info["action_mask"], rng))[4]
        games.append(env.game)
    return games, GameBatch.from_games(games, repeats=repeats)


def assert_play_on_alike(games, others):
    assert_same((everything(games), games.keys()), (everything(others), others.keys()))
    for seed in range(3):
        assert_same(games.rollout(seed, 4), others.rollout(seed, 4))
        assert_same(everything(games), everything(others))


@given(start=starts())
def test_keys_are_equal_where_those_of_games_are(start):
    games, _ = along_a_game(start, "allow")
    for game in games[::3]:
        position = game.position()
        turned = {part: position[part][::-1] for part in ("tableau", "stock")}
        games.append(Game.from_position(game.rules, position | turned))
    batch = GameBatch.from_games(games, repeats="allow")
    batch = GameBatch.concatenate([batch, batch[-3:].successors()[2][:40]])
    keys, exact = batch.keys(), [batch.game(row).key() for row in range(len(batch))]
    assert (keys.dtype, keys.shape) == (np.uint64, (len(batch),))
    assert len(set(keys)) == len(set(exact)) == len(set(zip(keys, exact, strict=True)))


def test_keys_tell_apart_positions_that_differ_only_in_the_cards_home():
    rules, games = Rules(1, (1,)), []
    for card in ("KH", "KD"):
        position = endgame(rules, f"KS {card}") | {"tableau": [["KS"]], "stock": [card]}
        games.append(Game.from_position(rules, position))
    assert len(set(GameBatch.from_games(games).keys())) == 2


@given(start=starts(), repeats=repeat_modes, cuts=st.lists(st.integers(0, 12), max_size=4))
def test_joined_rows_play_on_as_the_originals_do(start, repeats, cuts):
    _, games = along_a_game(start, repeats)
    parts = [games[a:b] for a, b in itertools.pairwise([0, *sorted(cuts), 12])]
    before = tuple(map(everything, parts))
    assert_play_on_alike(GameBatch.concatenate(iter(parts)), games)
    assert_same(tuple(map(everything, parts)), before)


@given(
    start=starts(),
    repeats=repeat_modes,
    rows=st.lists(st.integers(-12, 11)) | st.slices(12) | st.integers(-12, 11),
    one_for_all=st.booleans(),
)
def test_assigned_rows_play_on_as_the_originals_do(start, repeats, rows, one_for_all):
    _, games = along_a_game(start, repeats)
    originals, numbers = games[:], np.arange(12)
    chosen = start[2].choices(range(12), k=1 if one_for_all else numbers[rows].size)
    numbers[np.atleast_1d(numbers[rows])] = chosen
    other = games[chosen]
    games[rows] = other
    assert_play_on_alike(games, originals[numbers])
    assert_play_on_alike(other, originals[chosen])


def test_histories_that_grew_before_a_join_can_grow_after_it():
    def shuffle(games, moves):
        for _ in range(moves):
            games.step(games.masks().shape[1] - 1 - games.masks()[:, ::-1].argmax(1))
        return games

    games = GameBatch.from_games([shuffled(moves) for moves in (0, 7, 40)])
    parts = [shuffle(games[rows], 30) for rows in ([], [0, 1], [], [2])]
    joined = shuffle(GameBatch.concatenate(parts), 150)
    assert not joined.end.any()
    assert_play_on_alike(joined, shuffle(games, 180))


def test_a_batch_can_be_assigned_to_itself():
    games = GameBatch.from_games([shuffled(moves) for moves in (0, 9, 300)])
    expected = games[::-1]
    games[::-1] = games
    assert_play_on_alike(games, expected)


def test_long_histories_are_assigned_in_bounded_memory():
    sources = GameBatch.from_games([shuffled(moves) for moves in (0, 40, 700)])
    games, numbers, rng = sources[[0] * 50], np.zeros(50, int), np.random.default_rng(0)

    def assign():
        for _ in range(300):
            rows, chosen = rng.integers(50, size=20), rng.integers(3, size=20)
            games[rows], numbers[rows] = sources[chosen], chosen

    games[:] = sources[0]  # compiles
    assert max(peak_bytes(assign) for _ in range(3)) < 4_000_000
    assert_play_on_alike(GameBatch.concatenate([games[:9], games[9:]]), sources[numbers])


def test_assignment_copies_only_the_rows_written():
    long = GameBatch.from_games([shuffled(300)])
    games = GameBatch.from_deals(ROOMY, range(20_000))
    games[0] = long  # compiles
    assert peak_bytes(lambda: setitem(games, [5, 19_000], long)) < 20_000
    assert_play_on_alike(games[19_000], long)


@pytest.mark.parametrize(
    "call",
    [
        np.array,
        np.asarray,
        np.negative,
        lambda games: np.array([games, games], object),
        lambda games: np.concatenate([games, games]),
        lambda games: np.stack([games, games]),
        lambda games: np.repeat(games, 2),
        lambda games: np.array_equal(games, games),
    ],
)
def test_numpy_refuses_a_batch_and_names_concatenate(call):
    with pytest.raises(TypeError, match=r"GameBatch\.concatenate"):
        call(GameBatch.from_deals(MERCY, range(3)))


class CardRow(ObservationKind):
    def _space(self):
        return gym.spaces.flatten_space(Cards(self.rules).space)

    def write(self, states, out):
        out[:] = Cards(self.rules).observe(states).reshape(out.shape)

    def _read(self, observation):
        return Cards(self.rules).read(observation.reshape(-1, 4))


def test_from_observations_reads_a_kind_that_a_user_added(monkeypatch):
    monkeypatch.setitem(encoding.KINDS, "card-row", CardRow)
    games = GameBatch.from_env(under_way()[0], 0)
    shown = games.observe("card-row")
    assert_same(GameBatch.from_observations(games.rules, shown).keys(), games.keys())
    assert_same(GameBatch.from_observations(games.rules, shown[2]).keys(), games[2].keys())


def test_finished_and_empty_batches_do_nothing():
    games = GameBatch.from_deals(MERCY, range(4))
    games.rollout(0)
    before = everything(games)
    assert not games.step([-7, 0, 5, 10**6]).any() and not games.rollout(0).any()
    assert games.moves([0] * 4) == [None] * 4
    assert_same(everything(games), before)

    parents, _, none = games.successors()
    assert len(parents) == len(none.determinize(0)) == len(none.successors()[2]) == 0
    assert (
        none.step([]).shape == none.rollout(0).shape == sample_actions(none.masks()).shape == (0,)
    )
    assert len(none.observe("cards")) == len(none.observe("graph")["moves"]) == 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda games: games[3], "no row 3"),
        (lambda games: games[[0, -4]], "no row -4"),
        (lambda games: games[np.array([2**64 - 1], np.uint64)], "no row"),
        (lambda games: games[[True, False]], "a boolean for each of the 3"),
        (lambda games: games[[0.5]], "float64"),
        (lambda games: games[[[0]]], r"shape \(1, 1\)"),
        (lambda games: games["a":], "rows"),
        (lambda games: setitem(games, [0, 3], games[1]), "no row 3"),
        (lambda games: setitem(games, [True, False], games[1]), "a boolean for each"),
        (lambda games: setitem(games, [0, 1], games), "3 games to 2 rows"),
        (lambda games: setitem(games, 0, games[:0]), "0 games to 1 rows"),
        (lambda games: setitem(games, 0, games.game(1)), "must be a GameBatch"),
        (lambda games: setitem(games, 0, GameBatch.from_deals(MERCY, [1])), "one variant"),
        (lambda games: setitem(games, 0, with_repeats(games.rules)), "repeats"),
        (lambda games: GameBatch.concatenate([games, with_repeats(games.rules)]), "repeats"),
        (lambda games: GameBatch.concatenate([games, with_repeats(MERCY)[:0]]), "one variant"),
        (lambda games: GameBatch.concatenate([games, None]), "must be a GameBatch"),
        (lambda games: GameBatch.concatenate([]), "empty"),
        (lambda games: games.game(3), "row"),
        (lambda games: games.observe("pixels"), "flat, cards, graph"),
        (lambda games: games.step([0, 0]), r"shape \(3,\)"),
        (lambda games: games.step([0.0, 0.0, 0.0]), "whole numbers"),
        (lambda games: games.step([0, 0, 326]), "row 2: an action must be"),
        (lambda games: games.step([0, games.masks()[1].argmin(), 0]), "row 1: action"),
        (lambda games: games.moves([0, 0, games.masks()[2].argmin()]), "row 2: action"),
        (lambda games: games.rollout(0, -1), "max_steps"),
        (lambda games: games.rollout("seed", 1), "rng"),
        (lambda games: games.determinize(0, [1, 2]), "next_cards"),
        (lambda games: games.determinize(0, 52), "-1 to 51"),
        (lambda games: games.determinize(0, games.unseen.argmin(axis=1)), "not in the stock"),
    ],
)
def test_bad_input_names_the_cause_and_leaves_the_batch_as_it_was(call, cause):
    games = GameBatch.from_deals("marie-rose", range(3))
    before = everything(games)
    with pytest.raises(SolitaireError, match=cause):
        call(games)
    assert_same(everything(games), before)


def test_what_makes_no_batch_is_refused():
    observations = under_way()[1]
    contradictory = observations.copy()
    contradictory[4, 225] += 0.25
    for call, error, cause in [
        (lambda: GameBatch.from_observations(MERCY, observations), SolitaireError, "shape"),
        (lambda: GameBatch.from_observations(MERCY, {"obs": 1}), SolitaireError, "shape"),
        (lambda: GameBatch.from_observations("marie-rose", contradictory), FormatError, "tion 4"),
        (lambda: GameBatch.from_deals(MERCY, [1, -1]), SolitaireError, "deal"),
        (lambda: GameBatch.from_deals(MERCY, 17), SolitaireError, "list"),
        (lambda: GameBatch.from_deals(MERCY, [1], repeats=True), SolitaireError, "repeats"),
        (lambda: GameBatch.from_games([]), SolitaireError, "empty"),
        (lambda: GameBatch.from_games([17]), SolitaireError, "Game"),
        (lambda: GameBatch.from_games(map(played, MAIN_GAMES)), RulesError, "one variant"),
        (lambda: GameBatch.from_env(gym.make("CartPole-v1")), SolitaireError, "solitaire env"),
        (lambda: GameBatch.from_env(make()), gym.error.ResetNeeded, "reset"),
    ]:
        with pytest.raises(error, match=cause):
            call()


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "call",
    [
        lambda games: GameBatch.from_deals(MERCY, range(10**12)),
        lambda games: GameBatch.from_observations(MERCY, np.broadcast_to(0.0, (10**8, 150))),
        lambda games: games[np.broadcast_to(0, 10**9)],
        lambda games: games[range(10**30)],
        lambda games: games.successors(),
        lambda games: GameBatch.concatenate([games] * 500),
    ],
)
def test_too_many_rows_are_refused_before_their_memory_is_taken(call):
    games = GameBatch.from_deals(MERCY, range(2100))

    def refused():
        with pytest.raises(SolitaireError, match="too many"):
            call(games)

    assert peak_bytes(refused) < 3_000_000


def test_one_row_that_shuffles_for_long_grows_no_other():
    long, short = shuffled(1500), Game.from_deal(ROOMY, 1)
    games = GameBatch.from_games([long, short])
    envs = make_vec(num_envs=2000, rules=ROOMY)
    envs.reset(options={"deal": 1})
    env = make(rules=ROOMY).unwrapped
    env.reset(options={"deal": 1})
    for move in long.history:
        env.step(env.move_to_action(move))
    assert_same(games.masks()[0], env.action_masks().view(np.int8))

    plain, mixed = (peak_bytes(lambda row=row: games[[row] + [1] * 2000]) for row in (1, 0))
    assert mixed < plain + 50_000
    envs.set_state(0, env.get_state())
    assert peak_bytes(lambda: envs.set_state(1, env.get_state())) < 500_000
