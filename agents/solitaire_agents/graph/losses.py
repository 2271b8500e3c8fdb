"""Auxiliary losses for the graph policy. A run may add up any of them.

Each is a function of a minibatch's observations, masks and log probabilities, and gives a loss for
each step. The observations also hold what `envs.py` adds to them.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from solitaire_env import Encoding
from solitaire_env.encodings.graph import MOVE_TYPE, TABLE_FACTS

from ..modules.mercis import MASKED, MERCI
from ..search.turns import TurnSearch
from .dead_ends import dead_ends_among
from .envs import NO_LABEL

Observations = Mapping[str, Tensor]
_STOCK, _HOME, _EMPTY = map([*TABLE_FACTS].index, ("stock", "home", "empty piles"))

_REGRET_MOVES = 5  # the likeliest, in each position
_LEAST_LOG_PROB = -6  # a move less likely than this is not worth a search
_MOST_REGRET = 1.0  # in logits: bounds what one move can count for

_DEAD_END_MOVES = 24  # the likeliest, in each position that is searched
_OPENING = 14  # cards sent home, after which a game is seldom lost
_FLOOR = 0.05  # bounds the loss where the policy is sure of a dead end


def imitation_loss(seen: Observations, masks: Tensor, log_probs: Tensor) -> Tensor:
    """The cross-entropy of the teacher's moves."""
    labels = seen["label"].long().flatten()
    return torch.nn.functional.nll_loss(log_probs, labels, ignore_index=NO_LABEL, reduction="none")


def regret_loss(
    encoding: Encoding, search: TurnSearch, seen: Observations, masks: Tensor, log_probs: Tensor
) -> Tensor:
    """The policy's expected regret: how far its move falls short of the best of its likeliest.

    Imitation counts every disagreement alike, though most are about the order of harmless moves.
    A short search after each move shows which ones cost games.
    """
    likeliest = log_probs.detach().topk(_REGRET_MOVES)
    asked = torch.zeros_like(log_probs, dtype=torch.bool)
    asked.scatter_(1, likeliest.indices, likeliest.values > _LEAST_LOG_PROB)

    flat, searched = seen["flat"].cpu().numpy(), (asked & (seen["table"][:, [_STOCK]] > 0)).cpu()
    found = np.zeros(asked.shape, np.float32)
    for row in np.flatnonzero(searched.sum(1) > 1):
        actions = np.flatnonzero(searched[row]).tolist()
        found[row, actions] = search.action_values(encoding, encoding.kind.read(flat[row]), actions)

    values = torch.as_tensor(found, device=asked.device).masked_fill(~asked, MASKED)
    regrets = (values.amax(1, keepdim=True) - values).clamp_max(_MOST_REGRET)
    return (log_probs.masked_fill(~asked, MASKED).softmax(1) * regrets).sum(1)


def dead_end_loss(
    encoding: Encoding, seen: Observations, masks: Tensor, log_probs: Tensor
) -> Tensor:
    """The negative log probability of avoiding the dead ends among the policy's likeliest moves.

    Most lost games of Fortress of Mercy are lost early, by a move after which little more can
    happen. PPO needs a whole game to find that out about one move, and a short search does not.
    """
    asked = _worth_searching(seen, masks > 0, log_probs.detach(), encoding.rules.head_start)
    found = dead_ends_among(encoding, seen["flat"].cpu().numpy(), asked.cpu().numpy())
    dead = torch.as_tensor(found, device=asked.device)
    matters = dead.any(1) & (asked & ~dead).any(1)
    chances = log_probs.masked_fill(~asked, MASKED).softmax(1)
    return -((chances * ~dead).sum(1) + _FLOOR).log() * matters


def _worth_searching(seen: Observations, masks: Tensor, log_probs: Tensor, start: int) -> Tensor:
    """In the opening: the likeliest mercis while there is one, and afterwards other moves."""
    mercis = masks & (seen["moves"][..., MOVE_TYPE] == MERCI)
    has_merci = mercis.any(1)
    # The nearer the policy is to playing its merci, the more often that choice is searched.
    rate = 0.25 + 5 * (log_probs.clamp_min(-30).exp() * mercis).sum(1)
    rows = (seen["table"][:, _HOME] < start + _OPENING) & (seen["table"][:, _EMPTY] < 2)
    rows &= ~has_merci | (torch.rand_like(rate) < rate)
    choices = torch.where(has_merci[:, None], mercis, masks) & rows[:, None]
    likeliest = log_probs.masked_fill(~choices, MASKED).topk(min(_DEAD_END_MOVES, masks.shape[1]))
    return choices & torch.zeros_like(choices).scatter_(1, likeliest.indices, True)
