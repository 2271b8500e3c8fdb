"""Our networks as policies for MaskablePPO. Saved models name them by `solitaire_agents.sb3`."""

import abc
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from solitaire_env import Encoding, SolitaireError
from solitaire_env.encodings.encoding import rules_of_space
from solitaire_env.encodings.graph import MOVE_TYPE
from solitaire_env.envs.masks import checked_masks
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.support.checks import brief, whole_number

from ..algorithms.ppo import entropy_of, sample_actions
from ..networks.card_graph import MASKED, CardGraphNet
from ..networks.mercis import likeliest_actions
from ..networks.move_scorer import MoveScorer

_GRAPH_KEYS = {"cards", "kinds", "links", "moves", "table"}
# The options that shape Stable-Baselines3's stock network, with their defaults.
_UNUSED = {
    "activation_fn": nn.Tanh,
    "ortho_init": True,
    "features_extractor_kwargs": None,
    "share_features_extractor": True,
    "normalize_images": True,
}


class NetworkPolicy(MaskableActorCriticPolicy):
    def __init__(self, *arguments: Any, extractor: type, **kwargs: Any) -> None:
        # An error would keep models that were saved with such an option from loading.
        for name, value in (_UNUSED | {"features_extractor_class": extractor}).items():
            if kwargs.pop(name, None) not in (None, {}, value):
                message = f"{type(self).__name__} builds its own network, and ignores {name}"
                warnings.warn(message, stacklevel=3)
        # SB3 insists on an extractor. This one has no weights, and is never called.
        kwargs["features_extractor_class"] = extractor
        super().__init__(*arguments, **kwargs)

    @abc.abstractmethod
    def _add_network(self) -> None: ...

    @abc.abstractmethod
    def _outputs(self, obs: Any, masks: Any) -> tuple[Tensor, Tensor]:
        """Masked logits and values. With no masks, every legal action is allowed."""

    def _best_actions(self, log_probs: Tensor, obs: Any) -> Tensor:
        return log_probs.argmax(1)

    def _build(self, lr_schedule: Schedule) -> None:
        self._add_network()
        self.action_net = nn.Identity()
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Actions, values and the actions' log probabilities."""
        logits, values = self._outputs(obs, action_masks)
        log_probs = logits.log_softmax(1)
        actions = self._best_actions(log_probs, obs) if deterministic else sample_actions(log_probs)
        return actions, values[:, None], log_probs.gather(1, actions[:, None])[:, 0]

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Values, the given actions' log probabilities, and entropies."""
        logits, values = self._outputs(obs, action_masks)
        log_probs = logits.log_softmax(1)
        of_actions = log_probs.gather(1, actions.long().view(-1, 1))[:, 0]
        return values[:, None], of_actions, entropy_of(log_probs)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        """The distribution over the actions. With no masks, every legal action is allowed."""
        logits, _ = self._outputs(obs, action_masks)
        return self.action_dist.proba_distribution(logits.log_softmax(1))

    def predict_values(self, obs: Any) -> Tensor:
        """The value of each position, as a column."""
        return self._outputs(obs, None)[1][:, None]

    def _predict(
        self, observation: Any, deterministic: bool = False, action_masks: Any = None
    ) -> Tensor:
        return self.forward(observation, deterministic, action_masks)[0]


class CardGraphPolicy(NetworkPolicy):
    """MaskablePPO's policy for `observation="graph"`. Its `net` is a `CardGraphNet`.

    `width` and `rounds`, given in `policy_kwargs`, are the network's.
    """

    __module__ = "solitaire_agents.sb3"

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        width: int = 32,
        rounds: int = 5,
        **kwargs: Any,
    ) -> None:
        if not set(getattr(observation_space, "spaces", ())) >= _GRAPH_KEYS:
            raise SolitaireError('CardGraphPolicy needs an env made with observation="graph"')
        if net_arch := kwargs.pop("net_arch", None):
            raise SolitaireError(
                f"CardGraphPolicy takes width and rounds, not net_arch={brief(net_arch)}"
            )
        self._shape = {
            "width": whole_number("width", width, 1),
            "rounds": whole_number("rounds", rounds, 1),
        }
        super().__init__(
            observation_space, action_space, lr_schedule, [], extractor=CombinedExtractor, **kwargs
        )

    def _add_network(self) -> None:
        self.net = CardGraphNet(**self._shape)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self._shape

    def _best_actions(self, log_probs: Tensor, obs: Any) -> Tensor:
        return likeliest_actions(log_probs, obs)

    def _outputs(self, obs: Any, masks: Any) -> tuple[Tensor, Tensor]:
        legal = obs["moves"][..., MOVE_TYPE] > 0
        masks = legal if masks is None else torch.as_tensor(masks, device=self.device)
        if masks is not legal and not masks.any(-1).all():
            raise SolitaireError("a mask allows no action")
        return self.net(obs, masks.reshape(legal.shape))


class MoveScoringPolicy(NetworkPolicy):
    """Scores the legal moves alone, each from features of the move and of the position after it.

    It sees one move ahead and never the stock's order. Of the mercis, only a plausible tenth get
    any probability. `net_arch` is two hidden layers' widths, and `rules` defaults to the env's.
    """

    __module__ = "solitaire_agents.sb3"

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        rules: RulesLike | None = None,
        net_arch: Sequence[int] = (64, 32),
        **kwargs: Any,
    ) -> None:
        rules = rules or rules_of_space(observation_space)
        if rules is None:
            raise SolitaireError("MoveScoringPolicy needs policy_kwargs={'rules': ...} on this env")
        self.rules = as_rules(rules)
        self._encoding = encoding = Encoding(self.rules)
        if (observation_space, action_space) != (encoding.observation_space, encoding.action_space):
            raise SolitaireError(f"MoveScoringPolicy needs the flat observation of {self.rules}")
        if isinstance(net_arch, dict) or len(net_arch) != 2:
            raise SolitaireError(f"net_arch must be two widths, such as [64, 32], not {net_arch}")
        given = observation_space, action_space, lr_schedule, list(net_arch)
        super().__init__(*given, extractor=FlattenExtractor, **kwargs)

    def _add_network(self) -> None:
        net = MoveScorer(self.rules, [int(width) for width in self.net_arch])
        # Saved models hold the two parts under these names, so `net` itself is no submodule.
        self.scorer, self._call = net.scorer, net.forward
        self.value_net = net.value_net  # type: ignore[assignment]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"rules": self.rules.to_dict()}

    def _outputs(self, obs: Any, masks: Any) -> tuple[Tensor, Tensor]:
        if masks is None:
            masks = np.ones((len(obs), self._encoding.numbering.size), bool)
        masks = checked_masks(np.atleast_2d(torch.as_tensor(masks).cpu())) != 0
        logits, values = self._call(obs, torch.as_tensor(masks, device=self.device))

        # Variants share spaces, so only its masks can show that an env has other rules.
        masks &= ~masks.all(1, keepdims=True)  # a finished game's mask is all ones
        first_merci = self._encoding.numbering.blocks["merci"][0]
        targets = masks[:, first_merci:].reshape(len(masks), 52, -1)  # of each card's mercis
        too_many_mercis = self.rules.merci_target == "own" and (targets.sum(2) > 1).any()
        is_unscored = (logits[:, :first_merci] == MASKED).cpu().numpy()
        if too_many_mercis or (masks[:, :first_merci] & is_unscored).any():
            raise SolitaireError(
                f"this MoveScoringPolicy was built for {self.rules}, which forbids moves that the "
                "mask allows: for another variant, save it and call load_model(path, rules)"
            )
        return logits, values
