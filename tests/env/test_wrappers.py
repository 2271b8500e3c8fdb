import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from solitaire_env import SolitaireError, sample_actions
from solitaire_env.wrappers import MaskInObservation, VectorMaskInObservation

ID = "solitaire_env:FortressOfMercy-v0"


@pytest.mark.parametrize(
    ("options", "observation_key", "mask_key", "dtype"),
    [
        ({}, "observations", "action_mask", np.float32),
        ({"library": "tianshou"}, "obs", "mask", bool),
        ({"library": "torchrl"}, "observation", "action_mask", bool),
        ({"library": "tianshou", "mask_key": "legal", "dtype": np.int8}, "obs", "legal", np.int8),
    ],
)
@pytest.mark.parametrize("observation", ["flat", "cards"])
def test_the_dict_holds_what_the_bare_env_gives(
    options, observation_key, mask_key, dtype, observation
):
    bare = gym.make(ID, observation=observation)
    wrapped = MaskInObservation(gym.make(ID, observation=observation), **options)
    rng = np.random.default_rng(0)
    plain, joined = bare.reset(seed=1), wrapped.reset(seed=1)
    for _ in range(10):
        assert joined[0] in wrapped.observation_space
        assert joined[0].keys() == {observation_key, mask_key}
        assert joined[0][mask_key].dtype == dtype
        assert np.array_equal(joined[0][observation_key], plain[0])
        assert np.array_equal(joined[0][mask_key], plain[-1]["action_mask"])
        assert not np.shares_memory(joined[0][mask_key], joined[-1]["action_mask"])
        assert joined[1:-1] == plain[1:-1]
        action = sample_actions(plain[-1]["action_mask"], rng)
        plain, joined = bare.step(action), wrapped.step(action)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_it_passes_check_env_and_is_rebuilt_from_its_spec():
    env = MaskInObservation(gym.make(ID), "tianshou", dtype=np.int8)
    check_env(env, skip_render_check=True)
    rebuilt = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert rebuilt.observation_space == env.observation_space
    assert rebuilt.reset(seed=0)[0]["mask"].dtype == np.int8


def test_it_pickles_and_copies_mid_game():
    env = MaskInObservation(gym.make(ID))
    action = env.reset(seed=0)[0]["action_mask"].argmax()
    action = env.step(action)[0]["action_mask"].argmax()
    twins = [pickle.loads(pickle.dumps(env)), copy.deepcopy(env)]
    expected = env.step(action)[0]
    for twin in twins:
        np.testing.assert_equal(twin.step(action)[0], expected)


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("inner", ["native", "sync"])
def test_a_wrapped_vector_env_equals_a_vector_of_wrapped_envs(mode, inner):
    settings = {"rules": {"head_start": 49}, "max_episode_steps": 12}
    expected = gym.vector.SyncVectorEnv(
        [lambda: MaskInObservation(gym.make(ID, **settings))] * 4, autoreset_mode=mode
    )
    if inner == "native":
        envs = gym.make_vec(ID, 4, autoreset_mode=mode, **settings)
    else:
        envs = gym.make_vec(ID, 4, "sync", {"autoreset_mode": mode}, **settings)
    envs = VectorMaskInObservation(envs)
    assert envs.autoreset_mode == mode
    assert envs.observation_space == expected.observation_space
    assert envs.single_observation_space == expected.single_observation_space

    rng, ends, partial_resets = np.random.default_rng(0), 0, 0
    got, wanted = envs.reset(seed=3)[0], expected.reset(seed=3)[0]
    for _ in range(60):
        np.testing.assert_equal(got, wanted)
        assert got in envs.observation_space
        actions = sample_actions(got["action_mask"] > 0, rng)
        got, _, terminated, truncated, info = envs.step(actions)
        wanted, *_, wanted_info = expected.step(actions)
        done = terminated | truncated
        ends += done.sum()
        if done.any() and mode == AutoresetMode.SAME_STEP:
            np.testing.assert_equal(list(info["final_obs"]), list(wanted_info["final_obs"]))
        if done.any() and mode == AutoresetMode.DISABLED:
            np.testing.assert_equal(got, wanted)
            partial_resets += not done.all()
            got = envs.reset(options={"reset_mask": done})[0]
            wanted = expected.reset(options={"reset_mask": done})[0]
    assert ends > 8
    assert partial_resets or mode != AutoresetMode.DISABLED


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"library": "sb3"}, "library must be .*rllib"),
        ({"mask_key": "observations"}, "share the key 'observations'"),
        ({"dtype": complex}, "dtype"),
    ],
)
def test_bad_options_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        MaskInObservation(gym.make(ID), **options)


def test_the_wrong_kind_of_env_names_the_right_wrapper():
    with pytest.raises(SolitaireError, match="in VectorMaskInObservation"):
        MaskInObservation(gym.make_vec(ID, 2))
    with pytest.raises(SolitaireError, match="in MaskInObservation"):
        VectorMaskInObservation(gym.make(ID))
    with pytest.raises(SolitaireError, match="Discrete action space"):
        MaskInObservation(gym.make("Pendulum-v1"))
