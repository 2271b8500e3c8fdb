"""A rollout buffer that saves work and memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples

from ..counts.candidates import Candidates


class MoveScoringBuffer(MaskableRolloutBuffer):
    """Pass it to MaskablePPO as `rollout_buffer_class`. It serves any policy on a Box.

    It holds masks as bool, not float32. With MoveScoringPolicy it also keeps the features found
    while playing, and hands them back in place of the masks, so that no epoch computes them again.
    It drops each move that was not played and had a probability below e⁻⁸, or 1 in 3,000, so its
    updates differ a little from those of SB3's buffer.
    """

    def reset(self) -> None:
        """Empty the buffer."""
        # The parent's `reset` would fill a float array first.
        self.mask_dims = int(self.action_space.n)  # type: ignore[attr-defined]
        self.action_masks = np.ones((self.buffer_size, self.n_envs, self.mask_dims), bool)
        self._steps: list[Candidates] = []
        super(MaskableRolloutBuffer, self).reset()

    def add(self, *args: Any, **kwargs: Any) -> None:
        """Store one step of each game. The arguments are those of SB3's buffer."""
        log_prob = kwargs["log_prob"] if "log_prob" in kwargs else args[5]
        if hasattr(log_prob, "candidates"):
            self._steps.append(log_prob.candidates)
        super().add(*args, **kwargs)

    def _get_samples(  # type: ignore[override]
        self, batch_inds: NDArray[Any], env: Any = None
    ) -> MaskableRolloutBufferSamples:
        if not self._steps:
            return super()._get_samples(batch_inds, env)
        if len(self._steps) > 1:
            self._steps = [Candidates.join(self._steps)]
        row, step = np.divmod(batch_inds, self.buffer_size)
        columns = (self.values, self.log_probs, self.advantages, self.returns)
        values, log_probs, advantages, returns = (
            self.to_torch(column[batch_inds].flatten()) for column in columns
        )
        return MaskableRolloutBufferSamples(
            self.to_torch(np.empty((len(batch_inds), 0), np.float32)),
            self.to_torch(self.actions[batch_inds]),
            values,
            log_probs,
            advantages,
            returns,
            self._steps[0].take(step * self.n_envs + row),  # type: ignore[arg-type]
        )
