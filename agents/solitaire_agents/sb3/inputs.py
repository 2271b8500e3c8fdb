"""What a Stable-Baselines3 model was fed in training, so that it can be fed the same in play."""

from collections.abc import Callable
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common import vec_env

from solitaire_env import Encoding, Rules, RulesError, SolitaireError
from solitaire_env.encodings.encoding import KINDS, rules_of_space
from solitaire_env.encodings.kind import take

# Wrappers that pass observations and actions on as they are.
_HARMLESS = (vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder)
_ROWS_CHECKED = 8


class ModelInputs:
    """The way from the env's observations to a model's input.

    It follows VecNormalize, VecFrameStack and MaskInObservation. Any other wrapper is judged by the
    last observation of training, which a model keeps even when saved: that must be the env's own.
    `statistics` is the VecNormalize of a model that was loaded without its env.
    """

    def __init__(self, model: Any, statistics: Any = None) -> None:
        self._name = type(model).__name__
        self._steps: list[_Scaling | _Stacking] = []
        self._unknown: list[str] = []
        self._space, self._actions = model.observation_space, model.action_space
        self._sample = getattr(model, "_last_obs", None)
        self._lacks_statistics = used_vec_normalize(model)
        if statistics is not None:
            self._follow_scaling(statistics)
        self._follow_wrappers(getattr(model, "env", None))
        self._keys = self._follow_mask()
        forms = {kind: _form(Encoding("fortress", kind).observation_space) for kind in KINDS}
        #: The kind of observation that the env must give.
        self.kind = next((kind for kind in KINDS if forms[kind] == _form(self._space)), "flat")
        #: Whether the input depends on earlier steps of the game.
        self.has_memory = any(isinstance(step, _Stacking) for step in self._steps)
        if (rules := rules_of_space(self._space)) is not None:
            self.check(rules)

    def start(self) -> Callable[[Any, Any], Any]:
        """What makes the input from a batch of observations and masks; with memory, for a game."""
        steps = [step.start() for step in reversed(self._steps)]

        def prepare(observations: Any, masks: Any) -> Any:
            if self._keys is not None:
                observations = dict(zip(self._keys, (observations, masks), strict=True))
            for step in steps:
                observations = step(observations)
            return observations

        return prepare

    def statistics(self) -> list[Any]:
        """The means and variances by which it scales the input."""
        scalings = (step for step in self._steps if isinstance(step, _Scaling))
        return [(each.mean, each.var) for step in scalings for each in step.moments.values()]

    def check(self, rules: Rules) -> None:
        """Refuse to play these rules unless the model would get what it got in training."""
        encoding = Encoding(rules, self.kind)
        other_spaces = f"this {self._name} was trained on other spaces than those of {rules}"
        if self._actions != encoding.action_space:
            raise RulesError(f"{other_spaces}: it chooses from {self._actions}")
        if (shape := _shape(self._space)) != (wanted := _shape(encoding.observation_space)):
            raise RulesError(
                f"{other_spaces}: it reads shape {shape}, not {wanted}. If that is VecFrameStack's "
                "doing, load the model with such an env, and pass the loaded model"
            )
        if self._saw_plain_observations(Encoding(rules_of_space(self._space) or rules, self.kind)):
            return
        if self._lacks_statistics:
            self._refuse(
                "under VecNormalize, whose statistics are not in the model. Save them beside "
                "NAME.zip as NAME_vecnormalize.pkl, or load the model with its VecNormalize env"
            )
        wrapper = " or ".join(self._unknown) or "a wrapper"
        self._refuse(
            f"on observations that {wrapper} may have changed. Only VecNormalize, VecFrameStack "
            "and MaskInObservation are repeated"
        )

    def _saw_plain_observations(self, encoding: Encoding) -> bool:
        if self._sample is None:
            doubted = self._unknown or self._lacks_statistics
            return not doubted and self._space == encoding.observation_space
        for row in range(min(_ROWS_CHECKED, len(next(iter(_parts(self._sample).values()))))):
            seen = take(self._sample, row)
            try:
                plain = _parts(encoding.observe(encoding.decode(seen, 0)))
            except SolitaireError:
                return False
            if not all(np.allclose(plain[key], part) for key, part in _parts(seen).items()):
                return False
        return True

    def _follow_wrappers(self, env: Any) -> None:
        """Go from the outside in, keeping the space and the sample as they are at each level."""
        while isinstance(env, vec_env.VecEnvWrapper):
            kind = type(env)
            if kind is vec_env.VecNormalize:
                self._follow_scaling(env)
            elif kind is vec_env.VecFrameStack:
                stacking = _Stacking(env)
                self._steps.append(stacking)
                self._space, self._sample = stacking.space, stacking.newest(self._sample)
            elif kind not in _HARMLESS:
                if kind.step_async is not vec_env.VecEnvWrapper.step_async:
                    self._refuse(f"through {kind.__name__}, which may change its actions")
                self._unknown.append(kind.__name__)
            env = env.venv
        if isinstance(env, vec_env.VecEnv) and not getattr(env, "closed", False):
            if any(env.env_is_wrapped(gym.ActionWrapper)):
                self._refuse("through an ActionWrapper, so its actions are not the env's")
            if any(env.env_is_wrapped(gym.ObservationWrapper)):
                self._unknown.append("an ObservationWrapper")

    def _follow_scaling(self, wrapper: Any) -> None:
        self._lacks_statistics = False
        if wrapper.norm_obs:
            if self._unknown:
                self._refuse(f"through {self._unknown[0]}, which may change VecNormalize's output")
            self._steps.append(_Scaling(wrapper))
            self._sample = vars(wrapper).get("old_obs")

    def _follow_mask(self) -> tuple[str, str] | None:
        """The keys of the observation and of the mask, if MaskInObservation joined them."""
        parts, width = _parts(self._space), getattr(self._actions, "n", None)
        masks = [key for key, part in parts.items() if part.shape == (width,)]
        if len(parts) != 2 or len(masks) != 1:
            return None
        [key] = parts.keys() - masks
        self._space, self._sample = parts[key], self._sample and self._sample[key]
        return key, masks[0]

    def _refuse(self, how: str) -> NoReturn:
        raise SolitaireError(
            f"this {self._name} cannot be played as it was trained, which was {how}. "
            "A policy of your own can prepare its input and call its predict"
        )


def used_vec_normalize(model: Any) -> bool:
    """Whether a model, live or loaded, ever learnt under VecNormalize."""
    return getattr(model, "_last_original_obs", None) is not None


class _Scaling:
    """VecNormalize's statistics as they stand. The wrapper itself pickles only with an env."""

    def __init__(self, wrapper: Any) -> None:
        self.moments = {key: each.copy() for key, each in _parts(wrapper.obs_rms).items()}
        self.epsilon, self.limit = wrapper.epsilon, wrapper.clip_obs

    def start(self) -> Callable[[Any], Any]:
        return lambda observations: _each(self._scaled, observations)

    def _scaled(self, key: str | None, values: Any) -> Any:
        if (moments := self.moments.get(key)) is None:
            return values
        scores = (values - moments.mean) / np.sqrt(moments.var + self.epsilon)
        return scores.clip(-self.limit, self.limit).astype(np.float32)


class _Stacking:
    """VecFrameStack's settings. `space` is that of one frame."""

    def __init__(self, wrapper: Any) -> None:
        stack = wrapper.stacked_obs
        self.frames, self.space = stack.n_stack, stack.observation_space
        stacks = getattr(stack, "sub_stacked_observations", stack)
        self.orders = _each(lambda _, each: "first" if each.channels_first else "last", stacks)

    def start(self) -> Callable[[Any], Any]:
        stack: Any = vec_env.StackedObservations(1, self.frames, self.space, self.orders)
        return lambda observations: stack.update(observations, np.zeros(1, bool), [{}])[0]

    def newest(self, stacked: Any) -> Any:
        def last_frame(key: str | None, values: Any) -> Any:
            axis = 1 if _parts(self.orders)[key] == "first" else -1
            return np.split(values, self.frames, axis)[-1]

        return None if stacked is None else _each(last_frame, stacked)


def _parts(value: Any) -> dict[Any, Any]:
    """The entries of a dict or a Dict space. Anything else is one entry, under None."""
    return dict(value) if isinstance(value, dict | spaces.Dict) else {None: value}


def _each(change: Callable[[Any, Any], Any], value: Any) -> Any:
    changed = {key: change(key, part) for key, part in _parts(value).items()}
    return changed.get(None, changed)


def _shape(space: Any) -> Any:
    return _each(lambda _, part: part.shape, space)


def _form(space: Any) -> Any:
    """What tells the kinds of observation apart, whatever the rules."""
    return _each(lambda _, part: len(part.shape or ()), space)
