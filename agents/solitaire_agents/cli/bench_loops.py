"""The work that is timed. A loop never ends: it yields its number of steps after each stretch."""

import itertools
import random
from collections.abc import Iterator
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np

from solitaire_env import GameBatch, Rules, sample_actions
from solitaire_env.deals import TRAINING_DEALS

Loop: TypeAlias = Iterator[int]

_SINGLE_STRETCH = 500


def single(env_id: str) -> Loop:
    env, rng = gym.make(env_id), np.random.default_rng(0)
    info = env.reset(seed=0)[1]
    while True:
        for _ in range(_SINGLE_STRETCH):
            _, _, terminated, truncated, info = env.step(sample_actions(info["action_mask"], rng))
            if terminated or truncated:
                info = env.reset()[1]
        yield _SINGLE_STRETCH


def vector(env_id: str, rows: int, threads: int = 1, observation: str = "flat") -> Loop:
    envs = gym.make_vec(env_id, rows, threads=threads, observation=observation)
    info, rng = envs.reset(seed=0)[1], np.random.default_rng(0)
    while True:
        actions = sample_actions(info["action_mask"], rng, threads=threads)
        terminated, truncated, info = envs.step(actions)[2:]
        yield _moves(terminated, truncated)


def _moves(terminated: Any, truncated: Any) -> int:
    """A row that ends spends its next step on a reset, which takes time and is not counted."""
    return len(terminated) - int(np.count_nonzero(terminated | truncated))


def _after_random_play(env_id: str, rows: int, steps: int) -> GameBatch:
    envs, rng = gym.make_vec(env_id, rows), np.random.default_rng(0)
    info = envs.reset(seed=0)[1]
    for _ in range(steps):
        info = envs.step(sample_actions(info["action_mask"], rng))[4]
    return GameBatch.from_env(envs, rng)


def successors(env_id: str, rows: int) -> Loop:
    """A step is one child, with its flat observation."""
    games = _after_random_play(env_id, rows, 100)
    while True:
        yield len(games.successors()[2].observe())


def tree_operations(env_id: str, rows: int) -> dict[str, Loop]:
    """What a search does with the batch that holds its tree. A step is one row read or written.

    Assignment writes 1,024 games to scattered rows, however many the batch has.
    """
    games, rng = _after_random_play(env_id, rows, 100), np.random.default_rng(0)
    halves = [games[: rows // 2], games[rows // 2 :]]
    leaves, places = games[:1024], rng.permutation(rows)[:1024]

    def assign() -> Loop:
        while True:
            games[places] = leaves
            yield len(leaves)

    return {
        "keys": (len(games.keys()) for _ in itertools.count()),
        "concatenate": (len(GameBatch.concatenate(halves)) for _ in itertools.count()),
        "assignment": assign(),
    }


def guesses(env_id: str, copies: int, moves: int) -> Loop:
    """From one observation to random play in reshuffled copies. The stock must outlast `moves`."""
    games, rng = _after_random_play(env_id, 1, 20), np.random.default_rng(0)
    observation = games.observe()[0]
    while True:
        seen = GameBatch.from_observations(games.rules, observation, rng)
        seen[np.zeros(copies, int)].determinize(rng).rollout(rng, moves)
        yield copies * moves


def rollout(game: str, rows: int) -> Loop:
    """Copies of new deals, for as many moves as the stock has cards: no game ends before that."""
    games, rng = GameBatch.from_deals(game, TRAINING_DEALS[:rows]), np.random.default_rng(0)
    while True:
        games[:].rollout(rng, games.rules.stock_size)
        yield rows * games.rules.stock_size


def open_spiel() -> Loop:
    """The peer's fastest path. Its chance nodes, which turn cards, are uniform."""
    import pyspiel
    from open_spiel.python.observation import make_observation

    game = pyspiel.load_game("solitaire")
    observer, choice = make_observation(game), random.Random(0).choice
    state = game.new_initial_state()
    while True:
        for _ in range(_SINGLE_STRETCH):
            while not state.is_player_node():
                if state.is_terminal():
                    state = game.new_initial_state()
                state.apply_action(choice(state.legal_actions()))
            observer.set_from(state, 0)
            state.legal_actions_mask()
            state.apply_action(choice(state.legal_actions()))
        yield _SINGLE_STRETCH


def cart_pole() -> Loop:
    env, flip = gym.make("CartPole-v1"), random.Random(0).getrandbits
    env.reset(seed=0)
    while True:
        for _ in range(_SINGLE_STRETCH):
            _, _, terminated, truncated, _ = env.step(flip(1))
            if terminated or truncated:
                env.reset()
        yield _SINGLE_STRETCH


def cart_pole_vector(rows: int) -> Loop:
    envs = gym.make_vec("CartPole-v1", rows, vectorization_mode="vector_entry_point")
    envs.reset(seed=0)
    rng = np.random.default_rng(0)
    while True:
        yield _moves(*envs.step(rng.integers(2, size=rows))[2:4])


def learning(game: str, policy: str, *, stock_parts: bool) -> Loop:
    """MaskablePPO with a recipe's hyperparameters, on our adapters or on SB3's own."""
    from ..algorithms.recipes import RECIPES
    from ..sb3.models import dummy_vec_env, new_model, recipe_for

    rules = Rules.named(game)
    recipe = recipe_for(policy, rules)
    options: dict[str, Any] = {"seed": 0, "device": "cpu"}
    env = None
    if stock_parts:
        env, options["rollout_buffer_class"] = dummy_vec_env(policy, rules), None
    model = new_model(policy, rules, env, RECIPES[policy].shape, **options)
    while True:
        model.learn(1, reset_num_timesteps=False)  # one rollout, and its update
        yield recipe.envs * recipe.rollout
