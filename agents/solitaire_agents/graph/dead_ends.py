"""PPO with a warning of dead ends, for games without a stock.

Most lost games of Fortress of Mercy are lost early, by a move after which little more can happen.
PPO needs a whole game to find that out about one move. A short search finds it out about all the
moves that the policy favours, and a second loss takes probability away from the dead ends.
"""

from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from torch import Tensor

from solitaire_env import Encoding, Rules
from solitaire_env.encodings.graph import TABLE_FACTS
from solitaire_env.engine.moves import MOST_MOVES
from solitaire_env.engine.state import STATE

from ..kernels.dead_ends import find_dead_ends
from ..recipes import GraphRecipe
from ..sb3.models import new_model
from ..training.lessons import Pupil, WithFlat
from ..training.ppo import PPOLearner
from ..training.settings import Settings
from .network import MASKED, MERCI
from .policy import entropy_of

_HOME, _EMPTY = map([*TABLE_FACTS].index, ("home", "empty piles"))
_POSITIONS = 500  # a move after which this many can be reached is no dead end
_MOVES = 24  # the likeliest, in each position that is searched
_OPENING = 14  # cards sent home, after which a game is seldom lost
_FLOOR = 0.05  # bounds the loss where the policy is sure of a dead end
_CLIP = 0.2


class DeadEnds:
    """Searches after some actions of a position."""

    def __init__(self, rules: Rules) -> None:
        self._encoding = Encoding(rules)
        self._memory = (
            np.zeros(_POSITIONS + 2, STATE),
            np.zeros(2 << _POSITIONS.bit_length(), np.int64),
            np.empty(MOST_MOVES, np.int32),
        )

    def among(self, observations: Any, asked: Any) -> Any:
        """Which of the `asked` actions of each flat observation are dead ends."""
        dead, encoding = np.zeros_like(asked), self._encoding
        for row in np.flatnonzero(asked.sum(1) > 1):
            state = encoding.kind.read(observations[row])
            find_dead_ends(encoding.numbering.blocks, state, asked[row], *self._memory, dead[row])
        return dead


class _Warned(Pupil):
    dead_ends: DeadEnds
    weight: float
    head_start: int

    def _policy_loss(self, batch: Any, log_probs: Tensor) -> Tensor:
        gain = (batch.advantages - batch.advantages.mean()) / (
            batch.advantages.std(correction=0) + 1e-8
        )
        ratio = (log_probs.gather(1, batch.actions.long())[:, 0] - batch.old_log_prob).exp()
        clipped = torch.min(ratio * gain, ratio.clamp(1 - _CLIP, 1 + _CLIP) * gain)

        asked = self._worth_searching(batch, log_probs.detach())
        found = self.dead_ends.among(batch.observations["flat"].cpu().numpy(), asked.cpu().numpy())
        dead = torch.as_tensor(found, device=self.device)
        matters = dead.any(1) & (asked & ~dead).any(1)
        shares = log_probs[matters].masked_fill(~asked[matters], MASKED).softmax(1)
        warning = -((shares * ~dead[matters]).sum(1) + _FLOOR).log().sum() / len(gain)
        return self.weight * warning - (clipped + self.ent_coef * entropy_of(log_probs)).mean()

    def _worth_searching(self, batch: Any, log_probs: Tensor) -> Tensor:
        """The likeliest mercis while there is one, and afterwards the likeliest other moves."""
        table, allowed = batch.observations["table"], batch.action_masks > 0
        mercis = allowed & (batch.observations["moves"][..., 3] == MERCI)
        has_merci = mercis.any(1)
        # The nearer the policy is to playing its merci, the more often that choice is searched.
        soon = 0.25 + 5 * (log_probs.clamp_min(-30).exp() * mercis).sum(1)
        rows = (table[:, _HOME] < self.head_start + _OPENING) & (table[:, _EMPTY] < 2)
        rows &= ~has_merci | (torch.rand_like(soon) < soon)
        choices = torch.where(has_merci[:, None], mercis, allowed) & rows[:, None]
        likeliest = log_probs.masked_fill(~choices, MASKED).topk(min(_MOVES, choices.shape[1]))
        return choices & torch.zeros_like(choices).scatter_(1, likeliest.indices, True)


class WarnedLearner(PPOLearner):
    def _new_model(self, settings: Settings, seed: int, device: torch.device) -> MaskablePPO:
        rules, recipe = settings.rules, settings.recipe
        assert isinstance(recipe, GraphRecipe)
        env = WithFlat(settings, recipe)
        model = new_model(rules, settings.policy, recipe, env, _Warned, seed=seed, device=device)
        model.dead_ends, model.weight = DeadEnds(rules), recipe.dead_ends
        model.head_start = rules.head_start
        return model
