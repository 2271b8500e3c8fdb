"""A MaskablePPO policy that scores each legal move by the position it leads to."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from solitaire_env import SolitaireError
from solitaire_env.encodings.encoding import rules_of_space
from solitaire_env.envs.masks import checked_masks
from solitaire_env.rules import RulesLike, as_rules

from ..common.layers import add_sparse_product
from ..common.policy_options import warn_of_unused
from ..counts.candidates import CandidateLister, Candidates
from ..counts.moves import IS_MERCI

_NEVER = -1e9
# A candidate with a lower log probability adds next to nothing to a gradient.
_NEGLIGIBLE = -8.0


class _SparseProduct(torch.autograd.Function):
    """`counts @ weights` on the CPU. Nine in ten of a move's inputs are 0."""

    @staticmethod
    def forward(context: Any, counts: Tensor, weights: Tensor) -> Tensor:
        context.counts = counts.numpy()
        totals = weights.new_zeros((len(counts), weights.shape[1]))
        add_sparse_product(totals.numpy(), context.counts, weights.detach().numpy(), False)
        return totals

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        totals = gradient.new_zeros((context.counts.shape[1], gradient.shape[1]))
        add_sparse_product(totals.numpy(), context.counts, gradient.contiguous().numpy(), True)
        return None, totals


class _Scorer(nn.Module):
    """agent.py computes the same function without torch.

    The last unit of `move` is also added straight to the score, which so has a linear part.
    """

    input_weights: Tensor
    context_weights: Tensor

    def __init__(self, lister: CandidateLister, wide: int, narrow: int) -> None:
        super().__init__()
        self.register_buffer("input_weights", torch.tensor(lister.input_weights))
        self.register_buffer("context_weights", torch.tensor(lister.context_weights))
        self.move = nn.Linear(len(lister.input_weights), wide, bias=False)
        self.context = nn.Linear(len(lister.context_weights), wide)
        self.hidden = nn.Linear(wide, narrow)
        self.out = nn.Linear(narrow, 1, bias=False)
        with torch.no_grad():
            self.move.weight.normal_(0, 0.1)  # few inputs of a move are other than 0
            self.out.weight.mul_(0.1)
            self.move.weight[-1] = 0
            # Mercis outnumber other moves twenty to one, and should not begin as likely.
            self.move.weight[-1, IS_MERCI] = -5

    def forward(self, inputs: Tensor, contexts: Tensor, rows: Tensor) -> Tensor:
        """`inputs` are counts, and `contexts` counts times their weights."""
        # Weighing the layers costs far less than weighing every candidate's inputs.
        weights = (self.move.weight * self.input_weights).T.contiguous()
        if weights.is_cpu and weights.dtype == torch.float32:
            moves = _SparseProduct.apply(inputs, weights)
        else:
            moves = inputs.to(weights.dtype) @ weights
        first = torch.relu_(self.context(contexts).index_select(0, rows).add_(moves))
        return torch.relu_(self.hidden(first)) @ self.out.weight[0] + moves[:, -1]


class MoveScoringPolicy(MaskableActorCriticPolicy):
    """Scores the legal moves alone, each from features of the move and of the position after it.

    It sees one move ahead and never the stock's order. Of the mercis, only a plausible tenth get
    any probability. `net_arch` is two hidden layers' widths, and `rules` defaults to the env's.
    """

    __module__ = "solitaire_agents.sb3"  # saved models name it
    #: The likely moves of the last batch that it sampled actions for. Training keeps them.
    last_sampled: Candidates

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
        self._lister = CandidateLister(self.rules)
        encoding = self._lister.encoding
        if (observation_space, action_space) != (encoding.observation_space, encoding.action_space):
            raise SolitaireError(f"MoveScoringPolicy needs the flat observation of {self.rules}")
        if isinstance(net_arch, dict) or len(net_arch) != 2:
            raise SolitaireError(f"net_arch must be two widths, such as [64, 32], not {net_arch}")
        warn_of_unused("MoveScoringPolicy", kwargs, FlattenExtractor)
        super().__init__(observation_space, action_space, lr_schedule, list(net_arch), **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        wide, narrow = (int(width) for width in self.net_arch)
        context = len(self._lister.context_weights)
        self.scorer = _Scorer(self._lister, wide, narrow)
        self.action_net = nn.Identity()
        self.value_net = nn.Sequential(  # type: ignore[assignment]
            nn.Linear(context, wide),
            nn.ReLU(),
            nn.Linear(wide, narrow),
            nn.ReLU(),
            nn.Linear(narrow, 1),
        )
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {**super()._get_constructor_parameters(), "rules": self.rules.to_dict()}

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Actions, values and the actions' log probabilities."""
        found, log_probs, values = self._forward(obs, action_masks)
        ranks = log_probs.detach()
        if not deterministic:  # the largest after Gumbel noise is a sample
            ranks = ranks - torch.empty_like(ranks).exponential_().clamp_min(1e-20).log()
        keys, firsts = ranks.cpu().numpy(), found.starts[:-1]
        is_best = keys == np.maximum.reduceat(keys, firsts)[found.rows]
        chosen = np.maximum.reduceat(np.arange(len(keys)) * is_best, firsts)
        if not deterministic:
            likely = log_probs.detach().cpu().numpy() > _NEGLIGIBLE
            self.last_sampled = found.only(is_best | likely)
        return self._tensor(found.actions[chosen]), values, log_probs[self._tensor(chosen)]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Values, the given actions' log probabilities, and entropies."""
        found, log_probs, values = self._forward(obs, action_masks)
        rows = self._tensor(found.rows)
        taken = self._tensor(found.actions) == actions.flatten()[rows]
        of_taken = log_probs.new_full((len(obs),), _NEVER).index_put(
            (rows[taken],), log_probs[taken]
        )
        entropy = log_probs.new_zeros(len(obs)).index_add(0, rows, -log_probs.exp() * log_probs)
        return values, of_taken, entropy

    def get_distribution(self, obs: PyTorchObs, action_masks: Any = None) -> MaskableDistribution:
        """The distribution over the actions. With no masks, every legal action is allowed."""
        found, log_probs, values = self._forward(obs, action_masks)
        logits = log_probs.new_full((len(values), self._lister.encoding.numbering.size), _NEVER)
        places = (self._tensor(found.rows), self._tensor(found.actions))
        return self.action_dist.proba_distribution(logits.index_put(places, log_probs))

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        """The value of each position, as a column."""
        assert isinstance(obs, Tensor)
        return self.value_net(self._contexts(self._lister.contexts(obs.cpu().numpy())))

    def _forward(self, obs: PyTorchObs, masks: Any) -> tuple[Candidates, Tensor, Tensor]:
        """The candidates, their log probabilities within their rows, and each row's value."""
        assert isinstance(obs, Tensor)
        if masks is None:
            masks = np.ones((len(obs), self._lister.encoding.numbering.size), bool)
        if isinstance(masks, Candidates):  # kept from play
            found = masks
        else:
            masks = masks.cpu().numpy() if isinstance(masks, Tensor) else np.atleast_2d(masks)
            found = self._lister(obs.cpu().numpy(), checked_masks(masks))
            self._check_rules(found, masks != 0)
        rows, contexts = self._tensor(found.rows), self._contexts(found.contexts)
        scores = self.scorer(self._tensor(found.inputs), contexts, rows)
        highest = np.maximum.reduceat(scores.detach().cpu().numpy(), found.starts[:-1])
        scores = scores - self._tensor(highest)[rows]
        totals = scores.new_zeros(len(obs)).index_add(0, rows, scores.exp())
        return found, scores - totals.log().index_select(0, rows), self.value_net(contexts)

    def _check_rules(self, found: Candidates, masks: Any) -> None:
        """Variants share spaces, so only its masks can show that an env has other rules."""
        missed = masks & ~masks.all(1, keepdims=True)  # a finished game's mask is all ones
        first_merci = self._lister.encoding.numbering.blocks["merci"][0]
        targets = missed[:, first_merci:].reshape(len(masks), 52, -1)  # of each card's mercis
        too_many_mercis = self.rules.merci_target == "own" and (targets.sum(2) > 1).any()
        missed[found.rows, found.actions] = False
        if too_many_mercis or missed[:, :first_merci].any():
            raise SolitaireError(
                f"this MoveScoringPolicy was built for {self.rules}, which forbids moves that the "
                "mask allows: for another variant, save it and call load_model(path, rules)"
            )

    def _contexts(self, counts: Any) -> Tensor:
        return self._tensor(counts).float() * self.scorer.context_weights

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self.device)
