"""What Gymnasium and Minari expect of an env, and what the envs expect of a learner."""

import copy
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from samples import ROOMY, assert_same, make, make_vec

from solitaire_env import SolitaireError, sample_actions
from solitaire_env.envs.masks import MaskIgnoredWarning, checked_masks
from solitaire_env.wrappers import MaskInObservation, VectorMaskInObservation

KINDS = ["flat", "cards", "graph"]
both_envs = pytest.mark.parametrize("maker", [make, make_vec])


def deals(env, count=3, seed=None):
    return [np.ravel(env.reset(seed=None if i else seed)[1]["deal"]).tolist() for i in range(count)]


def play(env, steps=12):
    """What random legal play returns, with a reset where a single env needs one."""
    results = [env.reset(seed=0)]
    for step in range(steps):
        results.append(env.step(sample_actions(env.unwrapped.action_masks(), step)))
        if isinstance(env, gym.Env) and (results[-1][2] or results[-1][3]):
            results.append(env.reset())
    return tuple(results)


def test_seeds_give_the_deals_of_the_first_release():
    assert deals(make(), seed=0) == [[458648471880239], [510984834865603], [581455293287043]]
    assert deals(make_vec(num_envs=2), 2, seed=2**64) == [
        [221449485357003, 687436006522292],
        [163780751683981, 986893649887221],
    ]


@both_envs
def test_np_random_seed_reproduces_an_unseeded_env(maker):
    env = maker()
    assert deals(env) == deals(maker(), seed=env.np_random_seed)


@both_envs
def test_an_assigned_generator_picks_the_deals_until_the_next_seed(maker):
    env, other = maker(), maker()
    seeded = deals(env, seed=1)
    env.np_random, other.np_random = np.random.default_rng(5), np.random.default_rng(5)
    first = deals(env)
    assert first == deals(other) and len({*np.ravel(first)}) == np.size(first)
    other.np_random = copy.deepcopy(env.np_random)
    assert deals(env) == deals(other) != first
    assert env.np_random_seed == -1
    assert deals(env, seed=1) == seeded


def test_an_assigned_generator_picks_the_deals_of_automatic_resets():
    def later_deals(seed):
        envs = make_vec(max_episode_steps=1, autoreset_mode="SameStep")
        envs.reset(seed=seed, options={"deal": 1})
        envs.np_random = np.random.default_rng(5)
        return envs.step(sample_actions(envs.action_masks(), 0))[4]["deal"].tolist()

    assert later_deals(1) == later_deals(2)


@both_envs
def test_set_deals_holds_from_the_next_reset(maker):
    env = maker("MarieRose-v0", deals=[3])
    env.reset(seed=0)
    env.unwrapped.set_deals("7:9")
    with pytest.raises(SolitaireError, match="deals"):
        env.unwrapped.set_deals([])
    assert np.all(env.step(np.zeros(env.action_space.shape, int))[4]["deal"] == 3)
    assert {*np.ravel(deals(env, 20))} == {7, 8}
    env.unwrapped.set_deals(None)
    assert deals(env, seed=4) == deals(maker("MarieRose-v0"), seed=4)


def test_set_deals_reaches_automatic_resets():
    envs = make_vec("MarieRose-v0", max_episode_steps=1)
    envs.reset(seed=0)
    envs.set_deals([11])
    assert [envs.step([0] * 4)[4]["deal"][0] == 11 for _ in range(2)] == [False, True]


@both_envs
@pytest.mark.parametrize(
    "keywords",
    [
        {"deals": range(10_000, 10_100)},
        {"deals": range(10**15, -1, -7)},
        {"deals": np.arange(5, 9), "move_cost": np.float32(0.5)},
        {"deals": (np.int64(3), 4), "rules": ROOMY},
        {"rules": {"piles": range(8), "merci": np.int8(2), "runs": np.False_}},
        {
            "rules": "josephine",
            "deals": "validation",
            "observation": "graph",
            "render_mode": "ansi",
        },
    ],
    ids=str,
)
def test_a_spec_survives_json(maker, keywords):
    if maker is make_vec:
        keywords = keywords | {"autoreset_mode": AutoresetMode.SAME_STEP, "threads": np.int64(2)}
    env = maker(**keywords)
    rebuilt = (gym.make if maker is make else gym.make_vec)(EnvSpec.from_json(env.spec.to_json()))
    assert_same(play(rebuilt), play(env))


@pytest.mark.parametrize("kind", KINDS)
def test_minaris_data_collector_records_what_was_played(kind, tmp_path, monkeypatch):
    pytest.importorskip("jax")
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = make(deals=range(50, 60), observation=kind, max_episode_steps=4)
    collector = minari.DataCollector(env, record_infos=True)
    played = []
    for options in (None, {"minari_autoseed": False, "deal": 3}):
        info, over = collector.reset(options=options)[1], False
        while not over:
            _, _, *ends, info = collector.step(sample_actions(info["action_mask"], 0))
            over = any(ends)
        played.append(info)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of each piece of metadata left out
        dataset = collector.create_dataset("sample-v0")
    for episode, last in zip(dataset, played, strict=True):
        assert episode.infos["deal"][-1] == last["deal"]
        assert np.array_equal(episode.infos["action_mask"][-1], last["action_mask"])
    assert dataset.recover_environment().reset()[1]["deal"] in range(50, 60)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("maker", "ours", "family"),
    [(make, MaskInObservation, wrappers), (make_vec, VectorMaskInObservation, wrappers.vector)],
)
def test_numpy_to_torch_works_alone_and_after_our_wrapper(maker, ours, family, kind):
    torch = pytest.importorskip("torch")
    pytest.importorskip("array_api_compat")
    for wrap in (lambda env: env, ours):
        plain = wrap(maker("MarieRose-v0", observation=kind))
        converted = family.NumpyToTorch(wrap(maker("MarieRose-v0", observation=kind)))
        options = {"deal": 17} if maker is make else {"deal": [4, 5, 6, 7]}
        got, wanted = converted.reset(options=options), plain.reset(options=options)
        for step in range(3):
            np.testing.assert_equal(*(leaves(result[0]) for result in (got, wanted)))
            actions = sample_actions(got[-1]["action_mask"], step)
            got, wanted = converted.step(torch.as_tensor(actions)), plain.step(actions)
        assert isinstance(got[-1]["action_mask"], torch.Tensor)
    with pytest.raises(SolitaireError, match="after this one"):
        ours(family.NumpyToTorch(maker())).reset()


def leaves(observation):
    if isinstance(observation, dict):
        return {key: leaves(part) for key, part in observation.items()}
    return np.asarray(observation)


@pytest.mark.parametrize("kind", ["flat", "graph"])
@pytest.mark.parametrize("name", ["RecordEpisodeStatistics", "NormalizeReward"])
@pytest.mark.parametrize(
    ("maker", "ours", "family"),
    [(make, MaskInObservation, wrappers), (make_vec, VectorMaskInObservation, wrappers.vector)],
)
def test_wrappers_that_leave_observations_alone_go_in_either_order(maker, ours, family, name, kind):
    theirs = getattr(family, name)
    inside, outside = ours(theirs(maker(observation=kind))), theirs(ours(maker(observation=kind)))
    for one, other in zip(play(inside), play(outside), strict=True):
        assert_same(one[:-1], other[:-1])


@pytest.mark.parametrize(
    "build",
    [
        lambda: MaskInObservation(wrappers.NormalizeObservation(make())),
        lambda: MaskInObservation(wrappers.FrameStackObservation(make(), 2)),
        lambda: MaskInObservation(wrappers.FlattenObservation(make(observation="graph"))),
        lambda: VectorMaskInObservation(wrappers.vector.NormalizeObservation(make_vec())),
    ],
)
def test_wrappers_that_change_observations_go_first_and_leave_the_mask_alone(build):
    env = build()
    for observation, *_, info in play(env):
        assert np.array_equal(observation["action_mask"], info["action_mask"])
        assert observation["observations"].shape == env.observation_space["observations"].shape


def test_a_list_of_infos_goes_last():
    observations, infos = wrappers.vector.DictInfoToList(
        VectorMaskInObservation(make_vec())
    ).reset()
    assert np.array_equal(observations["action_mask"][2], infos[2]["action_mask"])
    with pytest.raises(SolitaireError, match="after this one"):
        VectorMaskInObservation(wrappers.vector.DictInfoToList(make_vec())).reset()


@pytest.mark.parametrize("check", [checked_masks, sample_actions])
@pytest.mark.parametrize("width", [3, 64, 326])
@pytest.mark.parametrize(
    ("dtype", "value"),
    [(float, -np.inf), (float, np.nan), (float, 0.5), (int, 256), (np.int8, -1), (np.int8, 2)],
)
def test_a_mask_that_is_not_zeros_and_ones_is_refused(check, width, dtype, value):
    for place in (0, width // 2, width - 1):
        masks = np.ones((3, width), dtype)
        masks[1, place] = value
        for given in (masks, masks[1]):
            with pytest.raises(SolitaireError, match=f"zeros and ones.* not {value}"):
                check(given)


def test_checked_masks_gives_int8_of_the_right_shape():
    assert_same(checked_masks([[1.0, 0.0]], (1, 2)), np.int8([[1, 0]]))
    for masks, cause in [([[1, 0, 0]], "shape"), ([[0, 0]], "mask 0")]:
        with pytest.raises(SolitaireError, match=cause):
            checked_masks(masks, (1, 2))


@pytest.mark.parametrize("on_illegal", ["ignore", "terminate"])
@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_a_learner_that_ignores_the_mask_gets_one_warning(mode, on_illegal):
    envs = make_vec(vectorization_mode=mode, on_illegal=on_illegal)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        info = envs.reset(seed=0)[1]
        for step in range(50):
            info = envs.step(sample_actions(info["action_mask"], step))[4]
        assert not said
        for _ in range(200):
            envs.step([0] * 4)  # Fortress of Mercy has no stock to draw from
    assert [warning.category for warning in said] == [MaskIgnoredWarning]
    assert "MaskablePPO" in str(said[0].message)
