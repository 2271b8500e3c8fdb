"""Action masks: sampling from them, checking them, and noticing a learner that ignores them."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.sampling import NO_PICK, pick_each, pick_one
from ..engine.sharing import MAX_THREADS, share, workers_for
from ..errors import SolitaireError
from ..support.checks import RngLike, as_generator, whole_number

_INT8 = np.dtype(np.int8)


def sample_actions(masks: ArrayLike, rng: RngLike = None, *, threads: int = 1) -> Any:
    """A uniformly random allowed action: an int for one mask, an int64 array for a batch.

    `threads` share the rows of a batch, and change no result.
    """
    rng, flags = as_generator(rng), as_flags(masks)
    actions: Any
    if flags.ndim == 1:
        actions = lowest = pick_one(flags, rng.random())
    else:
        workers = workers_for(whole_number("threads", threads, 1, MAX_THREADS))
        actions = np.empty(len(flags), np.int64)
        share(pick_each, workers, flags, rng.random(len(flags)), actions)
        lowest = actions.min(initial=0)
    if lowest == NO_PICK:
        checked_masks(flags)  # the kernel makes the same checks, but gives no reason
    return actions


def checked_masks(masks: ArrayLike, shape: tuple[int, ...] | None = None) -> NDArray[np.int8]:
    """One mask or a batch as int8, refused unless each is zeros and ones, with at least one 1."""
    flags = as_flags(masks)
    if shape is not None and flags.shape != shape:
        raise SolitaireError(f"expected masks of shape {shape}, not {flags.shape}")
    _refuse_nonsense(flags, flags.view(np.uint8) > 1)
    if not (allows := flags.any(axis=-1)).all():
        which = f"mask {allows.argmin()}" if flags.ndim > 1 else "the mask"
        raise SolitaireError(f"{which} allows no action")
    return flags


def as_flags(masks: ArrayLike) -> NDArray[np.int8]:
    """Masks as int8. Those that are int8 already have their values left unchecked."""
    given = np.asarray(masks, order="C")
    if not 1 <= given.ndim <= 2:
        raise SolitaireError(f"expected one mask or a batch of them, not shape {given.shape}")
    if given.dtype is _INT8:
        return given
    if given.dtype.kind not in "biuf":
        raise SolitaireError(f"a mask holds zeros and ones, not {given.dtype} values")
    if given.dtype != bool:
        ones = given == 1
        _refuse_nonsense(given, ~ones & (given != 0))
        given = ones
    return given.view(np.int8)


def _refuse_nonsense(masks: NDArray[Any], wrong: NDArray[np.bool_]) -> None:
    if wrong.any():
        raise SolitaireError(
            f"a mask holds zeros and ones, with 1 for an allowed action, not {masks[wrong][0]}"
        )


class MaskIgnoredWarning(UserWarning):
    """An env has been given many actions that its mask forbade."""


class MaskWatch:
    """Warns once. Envs made before a warning stay quiet after it, so a vector of them gives one."""

    # Env checkers take a few unmasked actions on purpose.
    _PATIENCE = 32
    _warnings = 0

    def __init__(self) -> None:
        self._illegal_steps = 0
        self._warnings_before = MaskWatch._warnings

    def silence(self) -> None:
        self._illegal_steps = self._PATIENCE

    def note_illegal_step(self) -> None:
        self._illegal_steps += 1
        if self._illegal_steps == self._PATIENCE and self._warnings_before == MaskWatch._warnings:
            MaskWatch._warnings += 1
            warnings.warn(
                "The agent keeps choosing masked actions, which move no card. Choose among the 1s "
                'of info["action_mask"]. With sb3-contrib, use MaskablePPO with its own '
                "evaluate_policy and MaskableEvalCallback, and pass action_masks= to predict.",
                MaskIgnoredWarning,
                stacklevel=3,
            )
