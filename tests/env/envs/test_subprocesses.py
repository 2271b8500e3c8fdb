"""Envs in worker processes play the same games as envs in this one."""

import functools
import multiprocessing

import gymnasium as gym
import numpy as np
import pytest

from solitaire_env import sample_actions

ID = "solitaire_env:MarieRose-v0"
SETTINGS = {"rules": {"head_start": 90}, "max_episode_steps": 25}
METHODS = [name for name in ("fork", "spawn") if name in multiprocessing.get_all_start_methods()]

# Python 3.12 warns of any fork in a process with threads, which is the very case under test.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(autouse=True)
def threads_already_running():
    """Children forked from a process whose kernels ran on threads must still be able to step."""
    envs = gym.make_vec(ID, 1024, threads=2)
    envs.step(sample_actions(envs.reset(seed=0)[1]["action_mask"], np.random.default_rng(0)))
    yield
    envs.close()


@pytest.mark.parametrize("method", METHODS)
def test_async_vector_env_equals_the_native_env(method):
    workers = gym.make_vec(ID, 2, "async", {"context": method}, **SETTINGS)
    native = gym.make_vec(ID, 2, **SETTINGS)
    try:
        rng, ends = np.random.default_rng(0), 0
        got, wanted = workers.reset(seed=5), native.reset(seed=5)
        for _ in range(60):
            np.testing.assert_equal(got, wanted)
            actions = sample_actions(got[-1]["action_mask"], rng)
            got, wanted = workers.step(actions), native.step(actions)
            ends += (got[2] | got[3]).sum()
        assert ends >= 4
        assert np.array_equal(workers.call("action_masks"), native.action_masks())
    finally:
        workers.close()


@pytest.mark.parametrize("method", METHODS)
def test_subproc_vec_env_equals_dummy_vec_env(method):
    pytest.importorskip("sb3_contrib")
    from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

    makers = [functools.partial(gym.make, ID, **SETTINGS)] * 2
    workers, local = SubprocVecEnv(makers, start_method=method), DummyVecEnv(makers)
    try:
        assert is_masking_supported(workers)
        workers.seed(5)
        local.seed(5)
        assert np.array_equal(workers.reset(), local.reset())
        rng, ends = np.random.default_rng(0), 0
        for _ in range(60):
            masks = get_action_masks(workers)
            assert np.array_equal(masks, get_action_masks(local))
            actions = sample_actions(masks, rng)
            observations, rewards, done, infos = workers.step(actions)
            wanted = local.step(actions)
            assert np.array_equal(observations, wanted[0])
            assert np.allclose(rewards, wanted[1])
            assert np.array_equal(done, wanted[2])
            assert not any(info["illegal"] for info in infos)
            ends += done.sum()
        assert ends >= 4
    finally:
        workers.close()
