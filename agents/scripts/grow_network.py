"""Makes a trained `CardGraphNet` larger, and goes on training it."""

import copy
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from solitaire_agents import Run, train
from solitaire_agents.networks import CardGraphNet, save_network
from solitaire_env.encodings.graph import MOVE_TYPES

# Of a new round's usual first weights. At 0 its ReLUs would pass no gradient.
_NEW_ROUND_SCALE = 0.02


@torch.no_grad()
def grown(net: CardGraphNet, width: int, rounds: int) -> CardGraphNet:
    """A network that computes nearly the same: no old unit reads a new one, and new rounds add
    next to nothing. `width` is even, and neither size is less than before."""
    large, old = CardGraphNet(width, rounds), net.state_dict()
    for name, new in large.state_dict().items():
        if name not in old:
            new *= 1 if ".say." in name else _NEW_ROUND_SCALE
            continue
        if name.startswith("place."):  # it is multiplied by `pick`, new units and all
            new.zero_()
        kept = new[: len(old[name])].zero_()
        if new.ndim == 1:
            kept.copy_(old[name])
            continue
        layer = name.split(".")[-2]
        before = old[name].split(_blocks(layer, net.card.out_features, old[name].shape[1]), 1)
        after = kept.split(_blocks(layer, width, new.shape[1]), 1)
        for part, block in zip(before, after, strict=True):
            block[:, : part.shape[1]] = part
    return large


@torch.no_grad()
def deepened(net: CardGraphNet, parts: Sequence[int]) -> CardGraphNet:
    """A network in which round `i` has become `parts[i]` copies, each adding that share as much.

    It plays a little worse at first. But every round has work from the start, whereas the new
    rounds of `grown` stay mostly unused.
    """
    deep = copy.deepcopy(net)
    deep.rounds = torch.nn.ModuleList()
    for old, count in zip(net.rounds, parts, strict=True):
        for _ in range(count):
            deep.rounds.append(new := copy.deepcopy(old))
            for name, weights in new.named_parameters():
                weights.div_(1 if name.startswith("say.") else count)
    return deep


def train_further(net: CardGraphNet, game: str, **options: Any) -> Run:
    """`train`, starting from a network that is in no file."""
    with tempfile.TemporaryDirectory() as folder:
        start = Path(folder) / "grown.npz"
        save_network(net, game, start)
        return train(game, start_from=start, **options)


def _blocks(layer: str, width: int, inputs: int) -> list[int]:
    """The sizes of the vectors that are joined to make a layer's input."""
    joined = {
        "hear": [width // 2] * 6,
        "summary": [width, width, width // 2],
        "move": [width, width, width, len(MOVE_TYPES), 2 * width],
    }
    return joined.get(layer, [inputs])
