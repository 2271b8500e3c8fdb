"""Trains the `ppo` agent. It keeps the features found in play for the update."""

from typing import Any

from torch import Tensor

from ..common.ppo import Array, Evaluation, Rollout
from ..common.trainer import TrainStats
from ..counts.candidates import Candidates
from ..mlp.trainer import MlpTrainer
from .buffer import MoveScoringBuffer
from .policy import MoveScoringPolicy


class MoveScoringTrainer(MlpTrainer):
    @classmethod
    def model_options(cls, recipe: Any) -> dict[str, Any]:
        ours = {"policy": MoveScoringPolicy, "rollout_buffer_class": MoveScoringBuffer}
        return super().model_options(recipe) | ours

    def learn(self) -> TrainStats:
        self._found: list[Candidates] = []
        return super().learn()

    def act(self, observations: Any, masks: Array) -> tuple[Tensor, Tensor, Tensor]:
        sampled = super().act(observations, masks)
        self._found.append(self.network.last_sampled)
        return sampled

    def evaluate(self, rollout: Rollout, rows: Array) -> Evaluation:
        if len(self._found) > 1:
            self._found = [Candidates.join(self._found)]
        # The policy takes the candidates in place of the masks, and then reads no observation.
        nothing = rollout.observations[rows, :0]
        return self._evaluated(nothing, rollout.actions[rows], self._found[0].take(rows))
