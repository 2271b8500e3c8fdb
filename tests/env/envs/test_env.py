"""The single env: each keyword, and each promise of docs/environments.md."""

import copy
import pickle
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from samples import ENV_IDS, ROOMY, assert_same, endgame, kind_of, make, open_moves, played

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

MERCY = Rules.named("fortress-of-mercy")
ONE_PILE = Rules(1, (52,))


def started(rules, *piles, **keywords):
    env = make(rules=rules, **keywords)
    return env, env.reset(options={"position": endgame(rules, *piles)})[1]


def step(env, token):
    return env.step(env.unwrapped.move_to_action(token))


def rollout(env, steps, seed=0):
    """What random legal play returns, resets included."""
    rng, results = np.random.default_rng(seed), []
    for _ in range(steps):
        results.append(env.step(sample_actions(env.unwrapped.action_masks(), rng)))
        if results[-1][2] or results[-1][3]:
            results.append(env.reset())
    return tuple(results)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observation", ["flat", "cards"])
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_gymnasium_checker(env_id, observation):
    check_env(make(env_id, observation=observation).unwrapped, skip_render_check=True)


@pytest.mark.filterwarnings("error")
def test_gymnasium_checker_with_rendering():
    check_env(make("MarieRose-v0", render_mode="ansi").unwrapped)


@pytest.mark.parametrize("env_id", ENV_IDS)
@pytest.mark.filterwarnings("error:.*:UserWarning:stable_baselines3")
def test_stable_baselines_checker(env_id):
    pytest.importorskip("stable_baselines3.common.env_checker").check_env(make(env_id))


def test_these_are_all_the_ids():
    make()
    ours = [spec.id for spec in gym.registry.values() if "solitaire_env" in str(spec.entry_point)]
    assert sorted(ours) == ENV_IDS


@pytest.mark.parametrize(
    ("env_id", "rules", "expected"),
    [
        ("FortressOfMercy-v0", None, MERCY),
        ("MarieRose-v0", None, Rules.named("marie-rose")),
        ("MarieRose-v0", {"head_start": 20}, Rules.named("marie-rose", head_start=20)),
        ("Solitaire-v0", "josephine", Rules.named("josephine")),
        ("Solitaire-v0", ROOMY, ROOMY),
        ("Solitaire-v0", ROOMY.to_dict(), ROOMY),
    ],
)
def test_rules_keyword(env_id, rules, expected):
    env = make(env_id, rules=rules)
    env.reset()
    assert env.unwrapped.game.rules == expected


@pytest.mark.parametrize("observation", ["flat", "cards"])
@pytest.mark.parametrize(("env_id", "head_start"), [(ENV_IDS[0], 30), (ENV_IDS[1], 120)])
def test_a_head_start_keeps_the_spaces(env_id, head_start, observation):
    full = make(env_id, observation=observation)
    easy = make(env_id, observation=observation, rules={"head_start": head_start})
    assert (easy.observation_space, easy.action_space) == (
        full.observation_space,
        full.action_space,
    )


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_spaces_masks_and_info(env_id):
    env = make(env_id)
    box = env.observation_space
    assert (box.dtype, set(box.low), set(box.high)) == (np.float32, {0}, {1})
    assert isinstance(env.action_space, gym.spaces.Discrete)
    assert env.action_space.n < 1000

    _, first = env.reset(seed=0)
    assert first.keys() >= {"action_mask", "deal", "is_success", "illegal", "end"}
    assert first["action_mask"][env.action_space.sample(first["action_mask"])]
    assert np.array_equal(env.get_wrapper_attr("action_masks")(), first["action_mask"])
    for observation, *_, info in rollout(env, 100):
        assert observation in box
        assert info.keys() == first.keys()
        assert info["action_mask"].dtype == np.int8


def test_what_a_step_returns_is_the_callers_own():
    env = make("MarieRose-v0")
    observation, info = env.reset(seed=0)
    kept = copy.deepcopy((observation, info))
    env.unwrapped.action_masks()[:] = 0
    env.unwrapped.game.play("draw")
    assert not env.unwrapped.game.history
    later = env.step(0)[4]["action_mask"]
    assert_same((observation, info), kept)
    later[:] = 0
    assert env.unwrapped.action_masks().any()


def deals_drawn(env, seed, count=40):
    return [env.reset(seed=None if i else seed)[1]["deal"] for i in range(count)]


@pytest.mark.parametrize("seed", [0, 1, 2**64 - 1, 2**100])
def test_a_seed_fixes_a_stream_of_unreserved_deals(seed):
    env = make()
    deals = deals_drawn(env, seed)
    assert env.unwrapped.game.position() == Game.from_deal(MERCY, deals[-1]).position()
    assert deals == deals_drawn(make(), seed)
    assert len({*deals, *deals_drawn(env, seed + 1)}) == 80
    assert 2**20 <= min(deals) < 10**15 // 2 < max(deals) <= 10**15


def test_unseeded_envs_differ():
    assert make().reset()[1]["deal"] != make().reset()[1]["deal"]


def test_numpy_seeds_and_actions():
    env = make("MarieRose-v0").unwrapped
    assert env.reset(seed=np.uint32(5))[1]["deal"] == env.reset(seed=5)[1]["deal"]
    for action in (np.int64(0), np.uint8(0), np.array(0)):
        env.step(action)
    assert list(map(str, env.game.history)) == ["draw"] * 3


@pytest.mark.parametrize(
    "deals", [range(5, 8), range(9, 0, -4), [3, 2**63 - 1], np.array([4, 6]), [7]], ids=str
)
def test_deals_keyword_draws_from_all_of_a_set(deals):
    assert set(deals_drawn(make(deals=deals), 0)) == set(deals)


@pytest.mark.parametrize(("name", "first"), [("test", 0), ("validation", 10_000)])
def test_deals_keyword_takes_a_name(name, first):
    deals = deals_drawn(make(deals=name), 0, 200)
    assert first <= min(deals) < first + 500
    assert first + 9500 < max(deals) < first + 10_000


def test_options_choose_the_start():
    env, position = make("MarieRose-v0"), played("marie-rose").position()
    assert env.reset(options={"deal": 17})[1]["deal"] == 17
    assert env.unwrapped.game.to_record() == Game.from_deal("marie-rose", 17).to_record()
    assert env.reset(options={"position": position})[1]["deal"] == -1
    assert env.unwrapped.game.position() == position


@pytest.mark.parametrize("render_mode", ["ansi", "rgb_array"])
@pytest.mark.parametrize("observation", ["flat", "cards"])
def test_the_order_of_the_stock_shows_nowhere(observation, render_mode):
    env, shown = make("MarieRose-v0", observation=observation, render_mode=render_mode), []
    position = played("marie-rose").position()
    for stock in (position["stock"], position["stock"][::-1]):
        first = env.reset(options={"position": position | {"stock": stock}})
        shown.append((first, env.render(), env.unwrapped.game._repr_svg_()))
    assert_same(*shown)


@pytest.mark.parametrize(
    ("keywords", "rewards"),
    [
        ({}, [0, 1 / 3, 1 / 3, 1 / 3]),
        ({"reward": "win"}, [0, 0, 0, 1]),
        ({"move_cost": 0.25}, [-1 / 4, 1 / 12, 1 / 12, 1 / 12]),
        ({"reward": "win", "move_cost": 0.25}, [-0.25, -0.25, -0.25, 0.75]),
    ],
)
def test_rewards(keywords, rewards):
    env, _ = started(MERCY, "QS KS", "KH", **keywords)
    results = [step(env, token) for token in ("t1-t3", "t1-f", "t2-f", "t3-f")]
    assert [result[1] for result in results] == pytest.approx(rewards)
    assert [result[2] for result in results] == [False, False, False, True]
    assert [result[4]["is_success"] for result in results] == [False, False, False, True]


def test_repeats_are_masked_pile_order_aside_until_the_next_reset():
    env, info = started(MERCY, "JS KS", "QS", "KH")
    assert "t2-t4" not in open_moves(env, info["action_mask"])
    for _ in range(2):
        info = step(env, "t2-t1")[4]
        assert not info["illegal"]
        assert "t1-t2" not in open_moves(env, info["action_mask"])
        assert step(env, "t1-t2")[4]["illegal"]
        env.reset(options={"position": endgame(MERCY, "JS KS", "QS", "KH")})


def test_repeats_can_be_allowed():
    env, info = started(MERCY, "JS KS", "QS", repeats="allow")
    assert "t2-t3" in open_moves(env, info["action_mask"])
    assert "t1-t2" in open_moves(env, step(env, "t2-t1")[4]["action_mask"])


def test_a_careless_player_walls_itself_in():
    env, _ = started(MERCY, "JS KS", "QS")
    _, _, terminated, _, info = step(env, "t2-t1")
    assert (terminated, info["end"]) == (True, End.WALLED_IN)
    game = env.unwrapped.game
    for token in ("t1-t2", "t1-t3", "t1-f", "t2-f", "t3-f"):
        game.play(token)
    assert game.outcome == "won"


def test_an_illegal_action_is_ignored_but_counts():
    env = make(move_cost=0.5, max_episode_steps=3)
    first, info = env.reset(seed=0)
    for last in (False, False, True):
        observation, *rest, after = env.step(0)
        assert rest == [-0.5, False, last]
        assert_same((observation, after), (first, info | {"illegal": True}))


def test_the_illegal_flag_is_for_one_step():
    env, _ = started(MERCY, "KS QS")
    assert env.step(0)[4]["illegal"]
    assert not step(env, "t1-f")[4]["illegal"]


def test_an_illegal_action_can_terminate():
    env, _ = started(MERCY, "KS QS", on_illegal="terminate")
    _, reward, terminated, _, info = env.step(0)
    assert (reward, terminated, info["illegal"], info["end"]) == (0, True, True, End.ILLEGAL)
    assert info["action_mask"].all()
    assert step(env, "t1-f")[1:3] == (0, True)


def test_an_illegal_action_can_raise():
    env, _ = started(MERCY, "KS", "QS", on_illegal="raise")
    before = env.unwrapped.get_state()
    with pytest.raises(IllegalMoveError, match="no legal move"):
        env.step(0)
    with pytest.raises(IllegalMoveError, match="repeats"):
        step(env, "t1-t3")
    assert env.unwrapped.get_state() == before


@pytest.mark.parametrize("on_illegal", ["ignore", "terminate", "raise"])
@pytest.mark.parametrize(
    ("piles", "moves", "end"),
    [
        ("", [], End.WON),
        ("QS KS", [], End.LOST),
        ("KS", ["t1-f"], End.WON),
        ("QS KS KH", ["t1-f"], End.LOST),
    ],
)
def test_a_finished_episode_ignores_any_action(piles, moves, end, on_illegal):
    env, info = started(ONE_PILE, piles, on_illegal=on_illegal, move_cost=0.5)
    for token in moves:
        info = step(env, token)[4]
    assert (info["end"], info["is_success"]) == (end, end == End.WON)
    assert info["action_mask"].all()
    assert env.unwrapped.action_masks().all()
    for action in range(env.action_space.n):
        assert_same(env.step(action)[1:], (0.0, True, False, info))


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_only_illegal_actions_still_end_the_episode(env_id):
    env = make(env_id)
    illegal = int(env.reset(seed=0)[1]["action_mask"].argmin())
    truncations = [env.step(illegal)[3] for _ in range(env.spec.max_episode_steps)]
    assert truncations.index(True) + 1 == env.spec.max_episode_steps >= 200


@pytest.mark.parametrize("env_id", ENV_IDS[:2])
def test_only_shuffling_cards_still_ends_the_episode(env_id):
    env, rng = make(env_id, rules={"merci": 0}, max_episode_steps=-1), random.Random(0)
    for seed in range(3):
        _, info = env.reset(seed=seed)
        for _ in range(5000):
            if info["end"] != End.PLAYING:
                break
            moves = open_moves(env, info["action_mask"])
            shuffles = [token for token in moves if kind_of(token) == "build"]
            info = env.step(moves[rng.choice(shuffles or list(moves))])[4]
        assert info["end"] != End.PLAYING


def test_the_step_limit_can_be_raised():
    env = make("FortressOfMercy-v0", max_episode_steps=1200)
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(1200)].index(True) == 1199


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("env_id", ENV_IDS[:2])
def test_a_copy_made_mid_game_plays_on_alike(env_id, clone):
    env = make(env_id, max_episode_steps=50, render_mode="ansi")
    env.reset(seed=1)
    rollout(env, 23)
    twin = clone(env)
    assert twin.render() == env.render()
    assert_same(rollout(twin, 120), rollout(env, 120))


@pytest.mark.parametrize("start", [{"deal": 1}, {"position": Game.from_deal(ROOMY, 1).position()}])
def test_states_restore_the_position_the_history_and_the_visited_positions(start):
    env, other = (make(rules=ROOMY).unwrapped for _ in range(2))
    _, info = env.reset(seed=0, options=start)
    rng = random.Random(0)
    for _ in range(300):
        moves = open_moves(env, info["action_mask"])
        info = env.step(moves[rng.choice([m for m in moves if kind_of(m) == "build"])])[4]
    assert info["action_mask"].sum() < env.encoding.mask(env.game).sum()

    state, record = env.get_state(), env.game.to_record()
    future = rollout(env, 150)
    for restored in (env, other):
        restored.set_state(pickle.loads(pickle.dumps(state)))
        assert restored.game.to_record() == record
        assert np.array_equal(restored.action_masks(), info["action_mask"])
        assert_same(rollout(restored, 150), future)


def test_the_leftmost_empty_pile_stands_for_all_but_for_the_merci():
    env = make().unwrapped
    env.reset(options={"position": endgame(MERCY, "KS QS", merci=1)})
    for token in ("t1-t2", "merci:QS-t2", "merci:QS-t7"):
        assert str(env.action_to_move(env.move_to_action(token))) == token
    with pytest.raises(ValueError, match="leftmost empty pile"):
        env.move_to_action("t1-t7")


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("rules", 7),
        ("deals", []),
        ("deals", "train"),
        ("deals", 17),
        ("observation", "pixels"),
        ("reward", "score"),
        ("move_cost", float("nan")),
        ("repeats", True),
        ("on_illegal", "skip"),
        ("render_mode", "svg"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_a_bad_keyword_is_named(keyword, value):
    with pytest.raises(SolitaireError, match=keyword):
        make(**{keyword: value})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda env: env.step(-1), "action"),
        (lambda env: env.step(env.action_space.n), "action"),
        (lambda env: env.step(2**70), "action"),
        (lambda env: env.step(1.5), "action"),
        (lambda env: env.step(np.array([1, 2])), "action"),
        (lambda env: env.step("draw"), "action"),
        (lambda env: env.action_to_move(10**6), "action"),
        (lambda env: env.reset(seed=-1), "seed"),
        (lambda env: env.reset(seed=3, options={"deal": -1}), "deal"),
        (lambda env: env.reset(options={"deal": 2**63}), "deal"),
        (lambda env: env.reset(options={"dael": 1}), "dael"),
        (lambda env: env.reset(seed=3, options={"position": {"tableau": [[]] * 12}}), "missing"),
        (lambda env: env.reset(options={"deal": 1, "position": env.game.position()}), "not both"),
        (lambda env: env.set_state({}), "get_state"),
    ],
)
def test_bad_input_leaves_the_episode_as_it_was(call, cause):
    env = make("MarieRose-v0").unwrapped
    env.reset(seed=0)
    rollout(env, 10)
    before = env.get_state()
    with pytest.raises(SolitaireError, match=cause):
        call(env)
    assert env.get_state() == before


def test_other_rules_are_refused():
    env, _ = started(MERCY, "KS")
    with pytest.raises(RulesError, match="marie-rose"):
        make("MarieRose-v0").unwrapped.set_state(env.unwrapped.get_state())
    with pytest.raises(RulesError, match="marie-rose"):
        Encoding("marie-rose").observe(env.unwrapped.game)


def test_a_reset_comes_first():
    env = make().unwrapped
    for call in (lambda: env.step(0), env.action_masks, env.get_state, lambda: env.game):
        with pytest.raises(gym.error.ResetNeeded):
            call()


@pytest.mark.parametrize("kind", ["flat", "cards"])
def test_decode_shuffles_the_unseen_cards_by_its_generator(kind):
    encoding = Encoding("marie-rose", kind)
    observation = encoding.observe(played("marie-rose"))
    first, again, other = (
        encoding.decode(observation, np.random.default_rng(seed)).position()["stock"]
        for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize("kind", ["flat", "cards"])
@pytest.mark.parametrize("name", ["fortress-of-mercy", "marie-rose"])
def test_decode_refuses_what_is_no_observation(name, kind):
    encoding, rng = Encoding(name, kind), np.random.default_rng(0)
    observation = encoding.observe(played(name))
    with pytest.raises(SolitaireError, match="shape"):
        encoding.decode(observation[1:])
    with pytest.raises(FormatError):
        encoding.decode(np.zeros_like(observation))
    refused = 0
    for _ in range(200):
        damaged = observation.copy()
        values = [0, 1, -1, 50, 10**6] + ([0.2, 0.8, np.nan, np.inf] if kind == "flat" else [])
        damaged.flat[rng.integers(damaged.size, size=2)] = rng.choice(values)
        try:
            encoding.decode(damaged)
        except FormatError:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize("width", [1, 63, 64, 65, 752])
@pytest.mark.parametrize("dtype", [np.int8, bool, np.float32])
def test_sample_actions_is_uniform_over_the_mask(width, dtype):
    rng, mask = np.random.default_rng(0), np.zeros(width, dtype)
    allowed = sorted({0, width // 2, width - 1})
    mask[allowed] = 1
    assert {sample_actions(mask, rng) for _ in range(40)} == set(allowed)
    counts = np.bincount(sample_actions(np.broadcast_to(mask, (3000, width)), rng))
    assert counts[allowed].sum() == 3000
    assert counts[allowed] == pytest.approx(3000 / len(allowed), rel=0.1)


@pytest.mark.parametrize(
    ("masks", "cause"),
    [([0, 0], "no action"), ([[1, 0], [0, 0]], "mask 1"), ([[[1]]], "shape"), (["1"], "zeros")],
)
def test_sample_actions_refuses_bad_masks(masks, cause):
    with pytest.raises(SolitaireError, match=cause):
        sample_actions(masks, 0)


def test_threads_change_no_sample():
    masks = np.random.default_rng(0).random((7, 326)) < 0.1
    for threads in (2, 20):
        assert (sample_actions(masks, 0, threads=threads) == sample_actions(masks, 0)).all()
    masks[6] = False
    with pytest.raises(SolitaireError, match="mask 6"):
        sample_actions(masks, 0, threads=2)
