"""The native vector env, held equal to Gymnasium's own over single envs."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from samples import ENV_IDS, assert_same, endgame, make, make_vec, played

from solitaire_env import End, IllegalMoveError, Rules, SolitaireError, sample_actions

ROWS = 6


def synced(env_id, mode, **keywords):
    makers = [lambda: make(env_id, **keywords)] * ROWS
    return gym.vector.SyncVectorEnv(makers, autoreset_mode=mode)


def rollout(envs, steps):
    rng = np.random.default_rng(0)
    return tuple(envs.step(sample_actions(envs.action_masks(), rng)) for _ in range(steps))


def states(envs):
    return [envs.get_state(row) for row in range(envs.num_envs)]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("env_id", "keywords", "ends"),
    [
        ("FortressOfMercy-v0", {"max_episode_steps": 9}, {End.LOST}),
        ("MarieRose-v0", {"max_episode_steps": 30, "rules": {"head_start": 140}}, {End.WON}),
        (
            "MarieRose-v0",
            {"max_episode_steps": 8, "observation": "cards", "on_illegal": "terminate"},
            {End.ILLEGAL},
        ),
        (
            "Solitaire-v0",
            {
                "max_episode_steps": 25,
                "rules": {"head_start": 46, "merci": 0},
                "reward": "win",
                "move_cost": 0.01,
                "repeats": "allow",
                "deals": [1, 2, 3],
            },
            {End.WON},
        ),
        # Some of these deals are over before they begin.
        ("Solitaire-v0", {"max_episode_steps": 2, "rules": "fortress"}, {End.LOST}),
    ],
)
def test_it_equals_sync_vector_env(env_id, keywords, ends, mode):
    ours = make_vec(env_id, ROWS, autoreset_mode=mode, **keywords)
    theirs = synced(env_id, mode, **keywords)
    assert ours.metadata["autoreset_mode"] == ours.autoreset_mode == mode
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    assert_same(ours.reset(seed=3), theirs.reset(seed=3))

    rng, seen, truncations = np.random.default_rng(0), set(), 0
    for _ in range(120):
        masks = ours.action_masks()
        assert np.array_equal(masks, theirs.call("action_masks"))
        actions = sample_actions(masks | (rng.random((ROWS, 1)) < 0.1), rng)
        result = ours.step(actions)
        assert_same(result, theirs.step(actions))

        _, _, terminated, truncated, info = result
        seen.update(info.get("final_info", info)["end"][terminated].tolist())
        truncations += (truncated & ~terminated).sum()
        if mode == AutoresetMode.DISABLED and (done := terminated | truncated).any():
            observations, info = ours.reset(options={"reset_mask": done})
            expected, their_info = theirs.reset(options={"reset_mask": done})
            assert_same(observations, expected)
            for key in info:  # SyncVectorEnv zeroes the other rows' info
                assert_same(info[key][done], their_info[key][done], key)
    assert seen >= ends
    assert truncations


def test_each_instance_has_its_own_autoreset_mode():
    same_step = make_vec(autoreset_mode=AutoresetMode.SAME_STEP)
    assert make_vec().metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP
    assert same_step.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_results_are_the_same_for_any_thread_count(mode):
    results = []
    for threads in (1, 2, 5, 40):
        envs = make_vec(
            "MarieRose-v0", 13, threads=threads, autoreset_mode=mode, max_episode_steps=20
        )
        results.append((envs.reset(seed=0), rollout(envs, 45)))
    for result in results[1:]:
        assert_same(result, results[0])


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_it_counts_steps_to_the_registered_limit(env_id):
    envs = make_vec(env_id, 1)
    masks = envs.reset(seed=0)[1]["action_mask"]
    illegal = masks.argmin(axis=1)
    for _ in range(gym.spec(env_id).max_episode_steps - 1):
        assert not envs.step(illegal)[3][0]
    _, _, terminated, truncated, info = envs.step(illegal)
    assert (terminated[0], truncated[0]) == (False, True)
    assert np.array_equal(info["action_mask"], masks)


def test_seed_lists_and_starts_by_row():
    envs = make_vec("MarieRose-v0", 3)
    deals = envs.reset(seed=[7, 5, np.int64(7)])[1]["deal"]
    assert deals.tolist() == [make().reset(seed=seed)[1]["deal"] for seed in (7, 5, 7)]
    assert envs.reset(options={"deal": [4, 5, 6]})[1]["deal"].tolist() == [4, 5, 6]

    games = [played("marie-rose", deal) for deal in range(3)]
    observations, info = envs.reset(options={"position": [game.position() for game in games]})
    assert info["deal"].tolist() == [-1] * 3
    assert np.array_equal(observations, [envs.encoding.observe(game) for game in games])


def test_a_partial_reset_leaves_the_other_rows_and_the_options_alone():
    envs = make_vec("MarieRose-v0", 3, autoreset_mode="Disabled")
    envs.reset(seed=0)
    before, *_, old = rollout(envs, 5)[-1]
    options = {"reset_mask": np.array([False, True, False]), "deal": [1, 2, 3]}
    observations, info = envs.reset(options=options)
    assert options.keys() == {"reset_mask", "deal"}
    assert info["deal"].tolist() == [old["deal"][0], 2, old["deal"][2]]
    assert np.array_equal(observations[::2], before[::2])
    assert np.array_equal(info["action_mask"][::2], old["action_mask"][::2])


def test_a_finished_start_reports_its_end_and_the_next_action_goes_unchecked():
    rules = Rules(1, (52,))
    envs = make_vec(num_envs=2, rules=rules, on_illegal="raise")
    _, info = envs.reset(options={"position": [endgame(rules), endgame(rules, "QS KS")]})
    assert info["action_mask"].all()
    _, rewards, terminated, _, info = envs.step([0, 0])
    assert (rewards.tolist(), terminated.tolist()) == ([0, 0], [True, True])
    assert info["end"].tolist() == [End.WON, End.LOST]
    assert (envs.step([-5, 10**6])[4]["deal"] >= 2**20).all()


def test_no_two_steps_share_an_array():
    envs = make_vec("MarieRose-v0")
    envs.reset(seed=0)
    [first] = rollout(envs, 1)
    kept = copy.deepcopy(first)
    rollout(envs, 5)
    assert_same(first, kept)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_made_mid_game_plays_on_alike(clone):
    envs = make_vec("MarieRose-v0", threads=2, max_episode_steps=40)
    envs.reset(seed=0)
    rollout(envs, 25)
    twin = clone(envs)
    assert_same(rollout(twin, 60), rollout(envs, 60))


def test_states_move_between_rows_and_to_a_single_env():
    envs, env = make_vec("MarieRose-v0", 3), make("MarieRose-v0").unwrapped
    envs.reset(seed=0)
    rollout(envs, 60)
    untouched = envs.get_state(1)
    envs.set_state(2, envs.get_state(0))
    env.set_state(envs.get_state(0))
    assert envs.get_state(1) == untouched

    rng = np.random.default_rng(0)
    for _ in range(30):
        action = sample_actions(env.action_masks(), rng)
        observation, _, _, _, info = env.step(action)
        observations, _, _, _, infos = envs.step([action] * 3)
        assert (observations[::2] == observation).all()
        assert (infos["action_mask"][::2] == info["action_mask"]).all()
    assert np.array_equal(env.encoding.observe(env.game), observation)


def test_it_renders_each_row():
    envs, env = make_vec(num_envs=2, render_mode="ansi"), make(render_mode="ansi")
    envs.reset(options={"deal": [4, 5]})
    env.reset(options={"deal": 5})
    action = env.unwrapped.move_to_action(env.unwrapped.game.legal_moves[-1])
    envs.step([action] * 2)
    env.step(action)
    assert envs.render()[0] != envs.render()[1] == env.render() == str(env.unwrapped.game)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda envs: envs.step([0, 0]), r"shape \(3,\)"),
        (lambda envs: envs.step(np.zeros((3, 1), int)), r"shape \(3,\)"),
        (lambda envs: envs.step(0), r"shape \(3,\)"),
        (lambda envs: envs.step([0.0, 0.5, 0.0]), "whole numbers"),
        (lambda envs: envs.step([0, 0, -1]), "row 2"),
        (lambda envs: envs.step([0, envs.single_action_space.n, 0]), "row 1"),
        (lambda envs: envs.step(np.array([0, 0, 2**64 - 1], np.uint64)), "row 2"),
        (lambda envs: envs.reset(seed=[1, 2]), "2 values for 3 rows"),
        (lambda envs: envs.reset(seed=[1, 2, -3]), "seed"),
        (lambda envs: envs.reset(seed=1, options={"deal": [1, 2, -3]}), "deal"),
        (lambda envs: envs.reset(options={"position": [None, None, {}]}), "tableau"),
        (lambda envs: envs.reset(options={"reset_mask": [0, 1, 1]}), "reset_mask"),
        (lambda envs: envs.get_state(3), "row"),
        (lambda envs: envs.set_state(-1, envs.get_state(0)), "row"),
    ],
)
def test_bad_input_leaves_every_row_as_it_was(call, cause):
    envs = make_vec("MarieRose-v0", 3)
    envs.reset(seed=0)
    rollout(envs, 5)
    before = states(envs)
    with pytest.raises(SolitaireError, match=cause):
        call(envs)
    assert states(envs) == before


def test_one_illegal_action_raises_before_any_row_moves():
    envs = make_vec("MarieRose-v0", 3, on_illegal="raise")
    masks = envs.reset(seed=0)[1]["action_mask"]
    before = states(envs)
    with pytest.raises(IllegalMoveError, match="row 2"):
        envs.step([0, 0, masks[2].argmin()])
    assert states(envs) == before


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("num_envs", 0),
        ("num_envs", 10**9),
        ("threads", 0),
        ("max_episode_steps", 0),
    ],
)
def test_a_bad_keyword_is_named(keyword, value):
    with pytest.raises(SolitaireError, match=keyword):
        make_vec(**{keyword: value})


def test_an_unknown_autoreset_mode_is_refused():
    with pytest.raises(ValueError, match=r"'sometimes'.*AutoresetMode"):
        make_vec(autoreset_mode="sometimes")


def test_a_state_from_an_env_that_allows_repeats_is_held_to_this_ones_mask():
    free, strict = make("FortressOfMercy-v0", repeats="allow"), make_vec("FortressOfMercy-v0", 1)
    free.reset(options={"position": endgame(Rules.named("fortress-of-mercy"), "KS", "JS KH QS")})
    strict.reset(seed=0)
    strict.set_state(0, free.unwrapped.get_state())
    swap = free.unwrapped.move_to_action("t1-t3")  # a lone card to an empty pile changes nothing
    assert strict.step([swap])[4]["illegal"][0]
    assert not free.step(swap)[4]["illegal"]
