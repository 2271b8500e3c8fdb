"""A rollout buffer with which MaskablePPO takes less memory."""

import numpy as np
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer


class MoveScoringBuffer(MaskableRolloutBuffer):
    """Pass it to MaskablePPO as `rollout_buffer_class`. It serves any policy on a Box.

    It holds masks as bool, in a quarter of the memory of float32.
    """

    __module__ = "solitaire_agents.sb3"  # saved models name it

    def reset(self) -> None:
        """Empty the buffer."""
        # The parent's `reset` would fill a float array first.
        self.mask_dims = int(self.action_space.n)  # type: ignore[attr-defined]
        self.action_masks = np.ones((self.buffer_size, self.n_envs, self.mask_dims), bool)
        super(MaskableRolloutBuffer, self).reset()
