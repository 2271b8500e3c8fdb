"""Wrappers that put the action mask inside the observation, or turn an env into a text game."""

from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, create_shared_memory
from numpy.typing import DTypeLike, NDArray

from .engine.board import set_state_copying_arrays
from .envs.single import SolitaireEnv
from .errors import IllegalMoveError, SolitaireError
from .support.checks import brief, one_of
from .text import MAX_PROMPT_LENGTH, PROMPT_CHARACTERS, PROMPT_VERSION, read_reply, write_prompt

__all__ = ["MaskInObservation", "TextWrapper", "VectorMaskInObservation"]

# library: (observation key, mask key, mask dtype)
_LIBRARIES = {
    "rllib": ("observations", "action_mask", "float32"),
    "tianshou": ("obs", "mask", "bool"),
    "torchrl": ("observation", "action_mask", "bool"),
}


class _Layout:
    """The keys and the mask's dtype: a library's, with any that the caller chose instead."""

    def __init__(
        self,
        library: str,
        observation_key: str | None,
        mask_key: str | None,
        dtype: DTypeLike | None,
    ) -> None:
        usual = _LIBRARIES[one_of("library", library, tuple(_LIBRARIES))]
        self.observation_key = usual[0] if observation_key is None else observation_key
        self.mask_key = usual[1] if mask_key is None else mask_key
        if self.observation_key == self.mask_key:
            raise SolitaireError(f"the observation and the mask share the key {self.mask_key!r}")
        self.dtype = np.dtype(usual[2] if dtype is None else dtype)

    def space(self, observations: spaces.Space[Any], actions: spaces.Space[Any]) -> spaces.Dict:
        if not isinstance(actions, spaces.Discrete):
            raise SolitaireError(f"a mask needs a Discrete action space, not {actions}")
        kind: Any = self.dtype.type
        masks = spaces.Box(0, 1, (int(actions.n),), kind)
        return spaces.Dict({self.observation_key: observations, self.mask_key: masks})

    def join(self, observation: Any, mask: NDArray[Any]) -> dict[str, Any]:
        return {self.observation_key: observation, self.mask_key: mask.astype(self.dtype)}


def _mask_in(info: Any) -> NDArray[Any]:
    mask = info.get("action_mask") if isinstance(info, dict) else None
    if not isinstance(mask, np.ndarray):
        raise SolitaireError(
            'there is no NumPy array in info["action_mask"]: add wrappers that convert the info, '
            "such as NumpyToTorch and DictInfoToList, after this one"
        )
    return mask


class MaskInObservation(
    gym.Wrapper[dict[str, Any], Any, Any, Any], gym.utils.RecordConstructorArgs
):
    """Observations become `{observation_key: observation, mask_key: mask}`.

    `library` is "rllib", "tianshou" or "torchrl", and sets the two keys and the mask's dtype.
    The keywords override it one by one. Add it after any wrapper that changes observations, and
    before any that converts the info, such as `NumpyToTorch`.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        library: str = "rllib",
        *,
        observation_key: str | None = None,
        mask_key: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        if isinstance(env, VectorEnv):
            raise SolitaireError("this is a vector env: wrap it in VectorMaskInObservation")
        self._layout = _Layout(library, observation_key, mask_key, dtype)
        gym.utils.RecordConstructorArgs.__init__(
            self,
            library=library,
            observation_key=observation_key,
            mask_key=mask_key,
            dtype=self._layout.dtype.name,  # a name, so that the env's spec can be saved as JSON
        )
        gym.Wrapper.__init__(self, env)
        self.observation_space = self._layout.space(env.observation_space, env.action_space)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Reset the env, and add the mask to its observation."""
        observation, info = self.env.reset(seed=seed, options=options)
        return self._layout.join(observation, _mask_in(info)), info

    def step(self, action: Any) -> tuple[dict[str, Any], Any, bool, bool, dict[str, Any]]:
        """Step the env, and add the mask to its observation."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        observation = self._layout.join(observation, _mask_in(info))
        return observation, reward, terminated, truncated, info


class VectorMaskInObservation(VectorWrapper):
    """`MaskInObservation` for a vector env, native or not, in any autoreset mode."""

    __setstate__ = set_state_copying_arrays

    def __init__(
        self,
        env: VectorEnv,
        library: str = "rllib",
        *,
        observation_key: str | None = None,
        mask_key: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        if isinstance(env, gym.Env):
            raise SolitaireError("this is a single env: wrap it in MaskInObservation")
        super().__init__(env)
        # TorchRL reads the attribute, which wrappers do not forward.
        self.autoreset_mode = getattr(env.unwrapped, "autoreset_mode", None)
        self._layout = _Layout(library, observation_key, mask_key, dtype)
        single = self._layout.space(env.single_observation_space, env.single_action_space)
        self.single_observation_space = single
        self.observation_space = batch_space(single, env.num_envs)
        self._masks = np.ones((env.num_envs, spaces.flatdim(env.single_action_space)), np.int8)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Reset the env, and add the masks to its observations."""
        observations, info = self.env.reset(seed=seed, options=options)
        return self._join(observations, info), info

    def step(self, actions: Any) -> tuple[dict[str, Any], Any, Any, Any, dict[str, Any]]:
        """Step the env, and add the masks to its observations, `final_obs` included."""
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if "final_obs" in info:
            last, masks = info["final_obs"].copy(), info["final_info"]["action_mask"]
            for row in np.flatnonzero(info["_final_obs"]):
                last[row] = self._layout.join(last[row], masks[row])
            info = info | {"final_obs": last}
        return self._join(observations, info), rewards, terminated, truncated, info

    def _join(self, observations: Any, info: dict[str, Any]) -> dict[str, Any]:
        # After a partial reset, Gymnasium's own vector envs give masks for the reset rows alone.
        np.copyto(self._masks, _mask_in(info), where=info["_action_mask"][:, None])
        return self._layout.join(observations, self._masks)


class _Prompts(spaces.Text):
    """A text space that `AsyncVectorEnv` cannot put in shared memory."""


@create_shared_memory.register(_Prompts)
def _refuse_shared_memory(*_: Any, **__: Any) -> NoReturn:
    # Gymnasium reads text from there once, before any is written, and returns that at every step.
    raise SolitaireError(
        "AsyncVectorEnv cannot pass prompts through shared memory: give it shared_memory=False, "
        'or give make_vec vector_kwargs={"shared_memory": False}'
    )


class _AnyText(spaces.Text):
    """Holds every string, since a reply may be in any script. Its samples are short and ASCII."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class TextWrapper(gym.Wrapper[str, str, Any, Any], gym.utils.RecordConstructorArgs):
    """Observations become prompts for a language model, and actions are its replies.

    The move that a reply marks as its answer is played. A reply with no answer, or whose move is
    not open, is a masked action. The env treats it as its `on_illegal` says, and the next prompt
    gives the reason.
    """

    #: The version of the prompt and of how replies are read. Scores depend on it.
    prompt_version = PROMPT_VERSION

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        solitaire = getattr(env, "unwrapped", None)
        if not isinstance(solitaire, SolitaireEnv):
            raise SolitaireError(
                f"TextWrapper takes a single solitaire env, from gym.make, not {brief(env)}"
            )
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        self.observation_space = _Prompts(MAX_PROMPT_LENGTH, charset=PROMPT_CHARACTERS)
        self.action_space = _AnyText(100, min_length=0, charset=PROMPT_CHARACTERS)
        self._solitaire = solitaire
        solitaire._watch.silence()  # its advice is for learners that choose action numbers

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Reset the env, and return the first prompt."""
        _, info = self.env.reset(seed=seed, options=options)
        return self._prompt(), info

    def step(self, action: str) -> tuple[str, Any, bool, bool, dict[str, Any]]:
        """Play the move in a reply, and return the next prompt."""
        game, mask = self._solitaire.game, self._solitaire.action_masks()
        invalid: IllegalMoveError | None = None
        try:
            number = read_reply(game, mask, action)
        except IllegalMoveError as error:
            number, invalid = int(mask.argmin()), error
        try:
            _, reward, terminated, truncated, info = self.env.step(number)  # type: ignore[arg-type]
        except IllegalMoveError as error:
            raise invalid or error from None
        return self._prompt(str(invalid or "")), reward, terminated, truncated, info

    def _prompt(self, refusal: str = "") -> str:
        return write_prompt(self._solitaire.game, self._solitaire.action_masks(), refusal)
