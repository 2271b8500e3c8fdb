"""A network's outputs on a few fixed positions, which show what it computes.

They find a wrong network before it trains or plays. Stored with its weights, they find a class that
has changed since. The positions are stored too, so a later release may choose others. Outputs are
only ever compared on the CPU at full precision, since a GPU's rounding would hide a real change.
"""

import contextlib
import copy
import functools
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from solitaire_env import FormatError, GameBatch, Rules, SolitaireError
from solitaire_env.deals import TRAINING_DEALS
from solitaire_env.encodings.kind import take

from .calling import device_of, masked_outputs, observation_of, played_outputs

Probe = dict[str, NDArray[Any]]

_MOVES_PLAYED = (0, 1, 2, 4, 8, 30, 120)
_OBSERVATION = "observation"
# Far more than rounding moves an output between machines, and far less than another layer does.
_TOLERANCE = 1e-3


@functools.lru_cache(maxsize=16)
def _positions(rules: Rules, kind: str) -> tuple[Any, NDArray[np.bool_]]:
    """Observations and masks from random games, early and late."""
    batches = []
    for number, moves in enumerate(_MOVES_PLAYED):
        games = GameBatch.from_deals(rules, TRAINING_DEALS[16 * number : 16 * number + 16])
        if moves:
            games.rollout(number, max_steps=moves)
        batches.append(games[np.flatnonzero(games.end == 0)[:2]])
    games = GameBatch.concatenate(batches)
    return games.observe(kind), games.masks() != 0


@contextlib.contextmanager
def _failures_named(net: nn.Module, doing: str) -> Iterator[None]:
    try:
        yield
    except SolitaireError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = [each for each in frames if "torch" not in Path(each.filename).parts][-1]
        raise SolitaireError(
            f"{type(net).__name__} failed {doing}, with {type(error).__name__}: {error} "
            f"({Path(frame.filename).name}, line {frame.lineno})"
        ) from error


def _outputs(net: nn.Module, observations: Any, masks: NDArray[Any]) -> Probe:
    with (
        _failures_named(net, f"on a batch of {len(masks)} {observation_of(net)} observations"),
        torch.random.fork_rng([]),
        torch.autocast("cpu", enabled=False),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),  # which may round products
    ):
        logits, values = played_outputs(net, observations, masks)
    return {"logits": logits, "values": values}


def new_probe(net: nn.Module, rules: Rules) -> Probe:
    """The fixed positions of these rules, with the network's outputs on them."""
    seen, masks = _positions(rules, observation_of(net))
    parts = seen if isinstance(seen, dict) else {_OBSERVATION: seen}
    return {**parts, "masks": masks, **_outputs(net, seen, masks)}


def reproduces_outputs(
    net: nn.Module, probe: Probe, rows: slice = slice(None), tolerance: float = _TOLERANCE
) -> bool:
    """Whether a network gives the outputs that a probe holds."""
    seen = take(probe, rows)
    try:
        masks, logits, values = (seen.pop(name) for name in ("masks", "logits", "values"))
    except KeyError as error:
        raise FormatError(f"the model is damaged: its probe has no {error}") from None
    found = _outputs(net, seen.get(_OBSERVATION, seen), masks)
    pairs = (found["logits"][masks], logits[masks]), (found["values"], values)
    return all(
        np.allclose(new, old, tolerance, atol=tolerance * (np.median(np.abs(old)) + 0.01))
        for new, old in pairs
    )


def check_network(net: nn.Module, rules: Rules) -> Probe:
    """Refuse a network that could not be scored fairly in this game. Returns its probe."""
    if device_of(net).type != "cpu":
        net = copy.deepcopy(net).cpu()
    probe = new_probe(net, rules)
    with torch.random.fork_rng([]):
        torch.rand(1)  # so that a network that draws random numbers gets other ones
        is_repeatable = reproduces_outputs(net, probe)
    if not is_repeatable:
        raise SolitaireError(
            f"{type(net).__name__} gave two answers for the same positions in eval mode, where it "
            "must draw no random numbers and keep no memory"
        )
    if not all(reproduces_outputs(net, probe, rows) for rows in (slice(1), slice(1, 4))):
        raise SolitaireError(
            f"{type(net).__name__}'s answer for a position depends on the others in its batch, "
            "even in eval mode. An attention layer may need batch_first=True"
        )
    return probe


def check_gradients(net: nn.Module, rules: Rules) -> None:
    """Take a small step in train mode, and refuse a network that could not learn."""
    name = type(net).__name__
    with _failures_named(net, "in train mode"), torch.enable_grad():
        logits, values = masked_outputs(net.train(), *_positions(rules, observation_of(net)))
        if not logits.requires_grad:
            raise SolitaireError(f"{name}'s logits depend on no parameter that can be trained")
        (logits.log_softmax(1).amax(1) + values).sum().backward()
    for layer, weights in net.named_parameters():
        if weights.grad is not None and weights.grad.is_sparse:
            raise SolitaireError(f"{name}'s {layer} has sparse gradients: give it sparse=False")
        if weights.grad is not None and not weights.grad.isfinite().all():
            raise SolitaireError(f"{name}'s {layer} gets gradients that are NaN or infinite")
        if weights.grad is not None:
            weights.detach().sub_(weights.grad.sign(), alpha=0.01)
    net.zero_grad()
