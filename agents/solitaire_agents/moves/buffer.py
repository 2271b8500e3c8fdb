"""A rollout buffer with which MaskablePPO trains a `MoveScoringPolicy` faster."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples

from ..counts.candidates import Candidates
from ..mlp.trainer import BoolMaskBuffer
from .policy import MoveScoringPolicy


class MoveScoringBuffer(BoolMaskBuffer):
    """Pass it to MaskablePPO as `rollout_buffer_class`. It serves any policy on a Box.

    It holds masks as bool, not float32. Once its `policy` is set to the model's MoveScoringPolicy,
    it also keeps the features found while playing, so that no epoch computes them again. It then
    drops each move that was not played and had a probability below e⁻⁸, or 1 in 3,000, so its
    updates differ a little from those of SB3's buffer.
    """

    __module__ = "solitaire_agents.sb3"  # saved models name it
    #: The policy that plays the rollouts. `load_model` sets it.
    policy: MoveScoringPolicy | None = None

    def reset(self) -> None:
        """Empty the buffer."""
        self._steps: list[Candidates] = []
        super().reset()

    def add(self, *args: Any, **kwargs: Any) -> None:
        """Store one step of each game. The arguments are those of SB3's buffer."""
        if self.policy is not None:
            self._steps.append(self.policy.last_sampled)
        super().add(*args, **kwargs)

    def _get_samples(  # type: ignore[override]
        self, batch_inds: NDArray[Any], env: Any = None
    ) -> MaskableRolloutBufferSamples:
        if not self._steps:
            return super()._get_samples(batch_inds, env)
        if len(self._steps) > 1:
            self._steps = [Candidates.join(self._steps)]
        # The policy takes the candidates in place of the masks, and then needs no observations.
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


def share_features(model: Any) -> Any:
    """Let a model's MoveScoringBuffer keep the features that its MoveScoringPolicy finds."""
    buffer = getattr(model, "rollout_buffer", None)
    if isinstance(buffer, MoveScoringBuffer) and isinstance(model.policy, MoveScoringPolicy):
        buffer.policy = model.policy
    return model
