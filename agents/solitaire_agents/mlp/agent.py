"""The `mlp` agent: what Stable-Baselines3's stock `MlpPolicy` computes, with two hidden layers."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, Rules, SolitaireError

from ..common.layers import stacked, through
from ..common.recipe import PPORecipe, TwoWidths
from ..common.trained import TrainedPolicy
from ..counts.candidates import check_batch
from ..storage.weights import Weights


@dataclasses.dataclass(frozen=True)
class MlpRecipe(PPORecipe):
    summary = "is Stable-Baselines3's stock MLP"
    with_stock: ClassVar[Mapping[str, Any]] = {"reward_scale": 10.0, "move_cost": 5e-4}
    shape = ("layers",)

    layers: TwoWidths = (64, 64)
    coach: str = ""  # a search agent, whose value shapes the rewards; see search/shaping.py

    def trainer(self) -> Any:
        from .trainer import MlpTrainer

        return MlpTrainer

    @property
    def teacher_name(self) -> str:
        return self.coach

    def check(self, rules: Rules) -> None:
        super().check(rules)
        if self.coach and self.play_out < 1:
            raise SolitaireError("with a coach the critic rates one turn, so play_out must be 1")
        if self.coach and not rules.stock_size:
            raise SolitaireError(f"{rules} has no stock, and a coach only helps with one")


class Mlp(TrainedPolicy):
    def __init__(self, name: str, weights: Weights) -> None:
        super().__init__(name, weights)
        self._encoding = encoding = Encoding(self._rules)
        [inputs] = encoding.observation_space.shape
        self._actor, self._critic = (
            stacked(
                weights, [f"mlp_extractor.{net}.0", f"mlp_extractor.{net}.2", last], inputs, size
            )
            for net, last, size in (
                ("policy_net", "action_net", encoding.numbering.size),
                ("value_net", "value_net", 1),
            )
        )
        self.shape = {"layers": tuple(layer.outputs for layer in self._actor[:2])}

    def _logits(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[Any]:
        observations, masks = check_batch(self._encoding, observations, masks)
        return np.where(masks, through(self._actor, np.tanh, observations), -np.inf)

    def _values(self, rules: Rules, observations: Any, masks: NDArray[Any]) -> NDArray[np.float32]:
        observations, _ = check_batch(self._encoding, observations, masks)
        return through(self._critic, np.tanh, observations)[:, 0]
