"""SolitaireVecEnv, held equal to a DummyVecEnv over single envs."""

import numpy as np
import pytest
from samples import assert_same, make, played

from solitaire_env import SolitaireError, sample_actions
from solitaire_env.batch import GameBatch

pytest.importorskip("sb3_contrib")

from gymnasium.wrappers import NormalizeReward, TimeLimit
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from solitaire_agents.sb3 import SolitaireVecEnv

ROWS = 3


def both(env_id="MarieRose-v0", **keywords):
    ours = SolitaireVecEnv(env_id, ROWS, **keywords)
    theirs = DummyVecEnv([lambda: Monitor(make(env_id, **keywords))] * ROWS)
    assert ours.seed(3) == theirs.seed(3)
    return ours, theirs


def step_both(ours, theirs, steps):
    """Returns the last infos of the episodes that ended."""
    ended = []
    for step in range(steps):
        masks = ours.env_method("action_masks")
        assert_same(tuple(masks), tuple(theirs.env_method("action_masks")))
        actions = sample_actions(masks, step) * (step % 7 > 0)
        (*got, infos), (*wanted, their_infos) = ours.step(actions), theirs.step(actions)
        for info, their_info in zip(infos, their_infos, strict=True):
            if "episode" in info:
                ended.append(info.copy())
                del info["cards_home"], info["episode"]["t"], their_info["episode"]["t"]
        assert_same((*got, *infos), (*wanted, *their_infos))
        assert_same(tuple(ours.reset_infos), tuple(theirs.reset_infos))
    return ended


@pytest.mark.parametrize("kind", ["flat", "cards", "graph"])
def test_steps_infos_and_automatic_resets(kind):
    ours, theirs = both("FortressOfMercy-v0", max_episode_steps=9, observation=kind)
    assert_same(ours.reset(), theirs.reset())
    ended = step_both(ours, theirs, 60)
    assert {info["TimeLimit.truncated"] for info in ended} == {True, False}
    for info in ended:
        assert info["cards_home"] == round(52 * info["episode"]["r"])


def test_options_are_used_once_and_a_misspelt_one_is_refused():
    ours, theirs = both(max_episode_steps=3)
    for options in ({"deal": 17}, [{"deal": 1}, {}, {"position": played("marie-rose").position()}]):
        ours.set_options(options)
        theirs.set_options(options)
        for _ in range(2):
            assert_same(ours.reset(), theirs.reset())
            step_both(ours, theirs, 4)
    for envs in (ours, theirs):
        envs.set_options({"deals": 17})
        with pytest.raises(SolitaireError, match="deals"):
            envs.reset()


@pytest.mark.parametrize("env_id", ["FortressOfMercy-v0", "Solitaire-v0"])
def test_attributes(env_id):
    ours, theirs = both(env_id, rules={"merci": 2})
    assert ours.has_attr("action_masks") and not ours.has_attr("nothing")
    assert_same(ours.reset(), theirs.reset())
    step_both(ours, theirs, 2)
    assert {name for name in vars(VecEnv) | vars(theirs) if not hasattr(ours, name)} <= {
        *("envs", "keys", "buf_obs", "buf_dones", "buf_rews", "buf_infos")  # its own workings
    }
    for name in ("num_envs", "observation_space", "action_space", "render_mode", "metadata"):
        assert getattr(ours, name) == getattr(theirs, name)
    for name in dir(make().unwrapped):
        assert name.startswith("_") or ours.has_attr(name) == theirs.has_attr(name)
    for name in ("rules", "observation_space", "action_space", "metadata", "np_random_seed"):
        assert ours.get_attr(name, [2, 0]) == theirs.get_attr(name, [2, 0])
    for read in (
        lambda envs: [spec.max_episode_steps for spec in envs.get_attr("spec")],
        lambda envs: [game.position() for game in envs.get_attr("game")],
        lambda envs: envs.get_attr("action_masks", -1)[0]().tolist(),
        lambda envs: [
            envs.env_is_wrapped(kind, 1) for kind in (Monitor, TimeLimit, NormalizeReward)
        ],
        lambda envs: (envs.set_attr("note", 5, [1]), envs.get_attr("note", 1)),
    ):
        assert read(ours) == read(theirs)
    for envs in (ours, theirs):
        with pytest.raises(AttributeError):
            envs.get_attr("nothing")
        with pytest.raises(IndexError):
            envs.get_attr("rules", ROWS)


def test_methods():
    ours, theirs = both(max_episode_steps=30)
    assert_same(ours.reset(), theirs.reset())
    step_both(ours, theirs, 5)
    for name, argument in [
        ("action_to_move", 0),
        ("move_to_action", "draw"),
        ("set_deals", [7, 8]),
    ]:
        assert ours.env_method(name, argument) == theirs.env_method(name, argument)
    for envs in (ours, theirs):
        envs.env_method("set_state", envs.env_method("get_state", indices=0)[0], indices=[1])
    assert_same(*(tuple(envs.env_method("reset", seed=9, indices=2)) for envs in (ours, theirs)))
    step_both(ours, theirs, 40)
    assert {info["deal"] for info in ours.reset_infos} <= {7, 8}
    with pytest.raises(SolitaireError, match="same deals"):
        ours.env_method("set_deals", [1], indices=0)


def test_set_deals_and_batches_work_through_a_wrapper():
    envs = VecNormalize(SolitaireVecEnv("marie-rose", ROWS))
    envs.unwrapped.set_deals([17])
    envs.reset()
    assert_same(GameBatch.from_env(envs).observe(), envs.get_original_obs())
    assert_same(envs.get_original_obs(), GameBatch.from_deals("marie-rose", [17] * ROWS).observe())


@pytest.mark.filterwarnings("ignore:.*render")
@pytest.mark.parametrize("mode", [None, "ansi", "rgb_array"])
def test_rendering(mode):
    ours, theirs = both(render_mode=mode)
    assert_same(ours.reset(), theirs.reset())
    step_both(ours, theirs, 2)
    for draw in (
        lambda e: e.get_images(),
        lambda e: [e.render()],
        lambda e: e.env_method("render"),
    ):
        np.testing.assert_equal(draw(ours), draw(theirs))
