"""CardGraphNet as a MaskablePPO policy."""

from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import CombinedExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from solitaire_env import SolitaireError
from solitaire_env.encodings.graph import MOVE_TYPE
from solitaire_env.support.checks import brief, whole_number

from ..common.policy_options import warn_of_unused
from ..common.ppo import entropy_of, sample_actions
from ..modules.mercis import likeliest_actions
from .network import CardGraphNet

_KEYS = {"cards", "kinds", "links", "moves", "table"}


class CardGraphPolicy(MaskableActorCriticPolicy):
    """MaskablePPO's policy for `observation="graph"`. Its `net` is a `CardGraphNet`.

    `width` and `rounds`, given in `policy_kwargs`, are the network's.
    """

    __module__ = "solitaire_agents.sb3"  # saved models name it

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        width: int = 32,
        rounds: int = 5,
        **kwargs: Any,
    ) -> None:
        if not isinstance(observation_space, spaces.Dict) or not set(observation_space) >= _KEYS:
            raise SolitaireError('CardGraphPolicy needs an env made with observation="graph"')
        if kwargs.get("net_arch"):
            raise SolitaireError(
                f"CardGraphPolicy takes width and rounds, not net_arch={brief(kwargs['net_arch'])}"
            )
        self._shape = {
            "width": whole_number("width", width, 1),
            "rounds": whole_number("rounds", rounds, 1),
        }
        warn_of_unused("CardGraphPolicy", kwargs, CombinedExtractor)
        # SB3 insists on an extractor. This one has no weights, and is never called.
        kwargs |= {"net_arch": [], "features_extractor_class": CombinedExtractor}
        kwargs.pop("features_extractor_kwargs", None)
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.net = CardGraphNet(**self._shape)
        self.action_net = nn.Identity()
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self._shape

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Actions, values and the actions' log probabilities."""
        log_probs, values = self._log_probs_and_values(obs, action_masks)
        actions = likeliest_actions(log_probs, obs) if deterministic else sample_actions(log_probs)
        return actions, values, log_probs.gather(1, actions[:, None])[:, 0]

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Values, the given actions' log probabilities, and entropies."""
        log_probs, values = self._log_probs_and_values(obs, action_masks)
        return values, log_probs.gather(1, actions.long().view(-1, 1))[:, 0], entropy_of(log_probs)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        """The distribution over the actions. With no masks, every legal action is allowed."""
        return self.action_dist.proba_distribution(self._log_probs_and_values(obs, action_masks)[0])

    def predict_values(self, obs: Any) -> Tensor:
        """The value of each position, as a column."""
        return self.net(obs, obs["moves"][..., MOVE_TYPE] < 0)[1][:, None]  # with no move to score

    def _predict(
        self, observation: Any, deterministic: bool = False, action_masks: Any = None
    ) -> Tensor:
        return self.forward(observation, deterministic, action_masks)[0]

    def _log_probs_and_values(self, obs: Any, masks: Any) -> tuple[Tensor, Tensor]:
        legal = obs["moves"][..., MOVE_TYPE] > 0
        masks = legal if masks is None else torch.as_tensor(masks, device=self.device)
        if masks is not legal and not masks.any(-1).all():
            raise SolitaireError("a mask allows no action")
        logits, values = self.net(obs, masks.reshape(legal.shape))
        return logits.log_softmax(1), values[:, None]
