"""What Ray unpickles holds read-only views of shared memory, which nothing may write to."""

import pickle

import numpy as np
import pytest
from samples import assert_same, make, make_vec, played

from solitaire_env import Encoding, GameBatch, review, sample_actions, solve
from solitaire_env.wrappers import MaskInObservation, TextWrapper, VectorMaskInObservation

KINDS = ["flat", "cards", "graph"]


def assert_a_sent_copy_works(original, use):
    buffers = []
    data = pickle.dumps(original, protocol=5, buffer_callback=buffers.append)
    store = [bytes(buffer.raw()) for buffer in buffers]
    before = [bytearray(shared) for shared in store]
    result = use(pickle.loads(data, buffers=store))
    assert store == before
    assert_same(result, use(original))


def play_on(env):
    """Steps before any reset, which is when a kernel could write unnoticed."""
    rng = np.random.default_rng(0)
    steps = [env.step(sample_actions(env.unwrapped.action_masks(), rng)) for _ in range(5)]
    return (*steps, env.reset(), env.reset(seed=1))


@pytest.mark.parametrize("observation", KINDS)
@pytest.mark.parametrize(
    ("maker", "wrapper"), [(make, MaskInObservation), (make_vec, VectorMaskInObservation)]
)
def test_envs_and_their_wrappers(maker, wrapper, observation):
    env = wrapper(maker("MarieRose-v0", observation=observation))
    env.reset(seed=0)
    assert_a_sent_copy_works(env, play_on)


def test_a_text_env_that_was_never_reset():
    env = TextWrapper(make("MarieRose-v0"))
    assert_a_sent_copy_works(env, lambda env: (env.reset(seed=0), env.step("draw")))


def test_the_stable_baselines3_env():
    pytest.importorskip("sb3_contrib")
    from solitaire_agents.sb3 import SolitaireVecEnv

    envs = SolitaireVecEnv("marie-rose", 2, seed=0)
    envs.reset()
    assert_a_sent_copy_works(envs, lambda envs: (envs.step(np.zeros(2, int))[:3], envs.reset()))


def test_a_snapshot():
    def resume(state):
        env.unwrapped.set_state(state)
        return play_on(env)

    env = make("MarieRose-v0")
    env.reset(seed=0)
    assert_a_sent_copy_works(env.unwrapped.get_state(), resume)


def test_a_batch():
    def plan(games):
        games.step([0, 0])
        games[0] = games[1]
        return games.successors()[2].observe(), games.rollout(0), games.keys()

    assert_a_sent_copy_works(GameBatch.from_deals("marie-rose", [1, 2]), plan)


@pytest.mark.parametrize("observation", KINDS)
def test_a_game_and_an_encoding(observation):
    def look(sent):
        game, encoding = sent
        game.play("draw")
        return encoding.observe(game), encoding.mask(game), str(game.undo())

    assert_a_sent_copy_works((played("marie-rose"), Encoding("marie-rose", observation)), look)


def test_the_solvers_answers():
    game = played("fortress", moves=2)
    assert_a_sent_copy_works((solve(game, max_states=100), review(game, max_states=100)), repr)
