"""What an env id does, written down step by step, so that any change to it shows."""

import json
import zlib

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from solitaire_env import sample_actions, solve
from solitaire_env.encodings.kind import take

_KEYWORDS = {"observation": "cards", "reward": "win", "move_cost": 0.01, "repeats": "allow"}
_RELATIVES = ["fortress", "forty-thieves", "josephine", "streets-and-alleys", "beleaguered-castle"]
_RANDOM_STEPS = 40


def _checksum(values):
    # Rounded, so that the last bit of a float does not matter.
    return f"{zlib.crc32(np.rint(np.asarray(values, float) * 9973).astype('<i8').tobytes()):08x}"


def describe(observation, reward, terminated, truncated, info):
    """One step, as a line. A reset has no reward and no flags."""
    numbers = (
        info["deal"],
        info["end"],
        info["is_success"],
        info["illegal"],
        terminated,
        truncated,
    )
    shown = f"{_checksum(observation)} {_checksum(info['action_mask'])} {reward:.6f}"
    return f"{shown} {' '.join(str(int(number)) for number in numbers)}"


def spaces_of(env):
    seen = env.observation_space
    return {
        "observations": [list(seen.shape), str(seen.dtype), _checksum([seen.low, seen.high])],
        "actions": int(env.action_space.n),
        "max_episode_steps": env.spec.max_episode_steps,
        "rules": env.unwrapped.rules.to_dict(),
    }


def play(env_id, keywords, reset, choose):
    """An episode in which `choose(env, info)` gives each action, or None to stop."""
    env = gym.make(f"solitaire_env:{env_id}", **keywords)
    observation, info = env.reset(**reset)
    start = describe(observation, 0, False, False, info)
    steps, done = [], False
    while not done and (action := choose(env.unwrapped, info)) is not None:
        move = env.unwrapped.action_to_move(action) if info["action_mask"][action] else "masked"
        step = env.step(action)
        steps.append(f"{action} {move} {describe(*step)}")
        done, info = step[2] or step[3], step[4]
    given = {"keywords": keywords, "reset": reset, "spaces": spaces_of(env)}
    return given | {"start": start, "steps": steps, "next": describe(*_restart(env))}


def _restart(env):
    observation, info = env.reset()
    return observation, 0, False, False, info


def _at_random():
    """Mostly legal actions, and now and then a masked one."""
    rng, left = np.random.default_rng(0), iter(range(_RANDOM_STEPS))

    def choose(env, info):
        if (step := next(left, None)) is None:
            return None
        mask = info["action_mask"]
        return int(mask.argmin() if step % 10 == 5 else sample_actions(mask, rng))

    return choose


def _a_win(env_id):
    env = gym.make(f"solitaire_env:{env_id}")
    for deal in range(10_000, 10_100):
        env.reset(options={"deal": deal})
        if moves := list(solve(env.unwrapped.game, max_states=200_000).moves):
            break
    reset = {"seed": 0, "options": {"deal": deal}}
    return play(env_id, {}, reset, lambda env, info: env.move_to_action(moves.pop(0)))


def write(env_id, path):
    keywords = [{}, {}, {"on_illegal": "terminate"}, {"max_episode_steps": 3, "deals": "test"}]
    keywords += [_KEYWORDS | {"rules": {"head_start": 20}}]
    if env_id == "Solitaire-v0":
        keywords += [{"rules": name} for name in _RELATIVES]
        keywords += [{"rules": {"merci": 2, "merci_target": "own", "runs_to_empty": True}}]
    episodes = [play(env_id, k, {"seed": seed}, _at_random()) for seed, k in enumerate(keywords)]
    path.write_text(json.dumps([_a_win(env_id), *episodes], indent=1) + "\n")


def replayed_games(dataset):
    """Replay every episode of a dataset in the recovered env, holding each stored array to it."""
    env, games = dataset.recover_environment(), []
    about = list(dataset.storage.get_episode_metadata(range(len(dataset))))
    for episode, metadata in zip(dataset, about, strict=True):
        observation, info = env.reset(options=metadata["options"])
        steps = [env.step(action) for action in episode.actions]
        observations, rewards, terminations, truncations, infos = zip(*steps, strict=True)
        for step, expected in enumerate([observation, *observations]):
            assert data_equivalence(take(episode.observations, step), expected, exact=True)
        assert episode.rewards.tolist() == list(rewards)
        assert episode.terminations.tolist() == list(terminations)
        assert episode.truncations.tolist() == list(truncations)
        assert terminations[-1] or truncations[-1]
        for key in info:
            assert np.array_equal(episode.infos[key], [each[key] for each in (info, *infos)])
        games.append(env.unwrapped.game)
    return games
