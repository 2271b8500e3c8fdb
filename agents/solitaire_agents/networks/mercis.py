"""The merci's gate, and the greedy rule that goes with it.

While the merci is unspent it is some 500 of the legal actions, beside a handful of other moves. A
new policy would spend it at once, and no single merci would ever have the largest logit.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from solitaire_env import Rules, SolitaireError
from solitaire_env.encodings.graph import MOVE_TYPE
from solitaire_env.engine.actions import numbering_for
from solitaire_env.rules import as_rules

from .card_graph import MASKED, MERCI


def gate_mercis(
    logits: Tensor, gate: Tensor, masks: Tensor, observations: Mapping[str, Tensor] | Rules | str
) -> Tensor:
    """Logits in which the mercis together are as likely as one move whose logit is `gate`.

    `gate` has a number for each row. The mercis divide its probability by their own `logits`.
    With any observation but the graph, give the rules in place of `observations`.
    """
    logits, mercis = logits.float(), masks.bool() & merci_actions(logits, observations)
    shares = logits.masked_fill(~mercis, MASKED).log_softmax(1)
    return torch.where(mercis, shares + gate.reshape(-1, 1), logits)


def likeliest_actions(logits: Tensor, observations: Mapping[str, Tensor] | Rules | str) -> Tensor:
    """Each row's best action, where the best merci stands for the probability of them all.

    `logits` must be masked. With any observation but the graph, give the rules in its place.
    """
    mercis = logits.masked_fill(~merci_actions(logits, observations), MASKED)
    best, merci = mercis.logsumexp(1) > logits.amax(1), mercis.argmax(1)
    return torch.where(best, merci, logits.argmax(1))


def merci_actions(logits: Tensor, observations: Mapping[str, Tensor] | Rules | str) -> Tensor:
    """Marks the actions that are mercis."""
    if isinstance(observations, Mapping):
        return observations["moves"][..., MOVE_TYPE] == MERCI
    if isinstance(observations, Tensor):
        raise SolitaireError("only graph observations mark the mercis: give the rules instead")
    first = int(numbering_for(as_rules(observations))["merci"][0])
    return torch.arange(logits.shape[1], device=logits.device) >= first
