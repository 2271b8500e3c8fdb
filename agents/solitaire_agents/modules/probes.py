"""A network's outputs on a few fixed positions, which show what it computes.

They find a wrong network before it trains. Stored with its weights, they find a class that has
changed since. The positions are stored too, so a later release may choose others.
"""

import contextlib
import functools
import hashlib
import inspect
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

from ..common.arrays import arrays_of, load_arrays
from ..storage.weights import MAX_BYTES
from .network import PREFIX, NetworkSpec, masked_outputs, observation_of, played_outputs, to_tensors

Probe = dict[str, NDArray[Any]]

_MOVES_PLAYED = (0, 1, 2, 4, 8, 30, 120)
_OBSERVATION = "observation"
# Far more than rounding moves an output between machines, and far less than another layer does.
_TOLERANCE = 1e-3
_MOST_BYTES = MAX_BYTES // 4  # a checkpoint also holds the optimizer's state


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
    ):
        logits, values = played_outputs(net, observations, masks)
    return {"logits": logits.numpy(), "values": values.numpy()}


def new_probe(net: nn.Module, rules: Rules) -> Probe:
    """The fixed positions of these rules, with the network's outputs on them."""
    seen, masks = _positions(rules, observation_of(net))
    parts = seen if isinstance(seen, dict) else {_OBSERVATION: seen}
    return {**parts, "masks": masks, **_outputs(net, seen, masks)}


def repeats(net: nn.Module, probe: Probe, rows: slice = slice(None)) -> bool:
    """Whether a network gives the outputs that a probe holds."""
    seen = take(probe, rows)
    try:
        masks, logits, values = (seen.pop(name) for name in ("masks", "logits", "values"))
    except KeyError as error:
        raise FormatError(f"the model is damaged: its probe has no {error}") from None
    found = _outputs(net, seen.get(_OBSERVATION, seen), masks)
    return _close(found["logits"][masks], logits[masks]) and _close(found["values"], values)


def _close(found: NDArray[Any], stored: NDArray[Any]) -> bool:
    typical = np.median(np.abs(stored))
    return np.allclose(found, stored, rtol=_TOLERANCE, atol=_TOLERANCE * typical + 1e-5)


def check_network(net: nn.Module, rules: Rules) -> Probe:
    """Refuse a network that could not be scored fairly in this game. Returns its probe."""
    probe = new_probe(net, rules)
    with torch.random.fork_rng([]):
        torch.rand(1)  # so that a network that draws random numbers gets other ones
        is_repeatable = repeats(net, probe)
    if not is_repeatable:
        raise SolitaireError(
            f"{type(net).__name__} gave two answers for the same positions in eval mode, where it "
            "must draw no random numbers and keep no memory"
        )
    if not (repeats(net, probe, slice(1)) and repeats(net, probe, slice(1, 4))):
        raise SolitaireError(
            f"{type(net).__name__}'s answer for a position depends on the others in its batch, "
            "even in eval mode. An attention layer may need batch_first=True"
        )
    return probe


def rebuilt(spec: NetworkSpec, rules: Rules, arrays: dict[str, NDArray[Any]]) -> nn.Module:
    """A new network in eval mode, with these weights. Torch's random state stays as it is."""
    with torch.random.fork_rng([]):
        net = spec.build(rules)
        if any(map(nn.parameter.is_lazy, net.parameters())):
            new_probe(net, rules)  # a lazy layer has no shape until its first call
    load_arrays(net, {name.removeprefix(PREFIX): array for name, array in arrays.items()})
    return net.eval()


def checksum(net: nn.Module) -> str:
    """Of a network's layers and its `forward`, to tell apart two classes that have one name."""
    text = repr(net)
    with contextlib.suppress(OSError, TypeError):  # at the bare Python prompt there is no source
        text += inspect.getsource(net.forward)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def check_class(spec: NetworkSpec, rules: Rules) -> nn.Module:
    """Refuse a class whose networks could not be trained, saved and played. Returns one of them."""
    with torch.random.fork_rng([]):
        net = spec.build(rules)
        probe = check_network(net, rules)
        arrays = arrays_of(net)
        copy = rebuilt(spec, rules, arrays)
        _check_gradients(net, rules)
    if (size := sum(array.nbytes for array in arrays.values())) > _MOST_BYTES:
        raise SolitaireError(
            f"{spec.cls.__name__} has {size / 1e6:,.0f} MB of weights, and the limit is "
            f"{_MOST_BYTES / 1e6:,.0f} MB"
        )
    if not repeats(copy, probe):
        raise SolitaireError(
            f"two {spec.cls.__name__}s with the same state_dict gave different answers, so it "
            "could not be saved: keep its random tensors in parameters or buffers"
        )
    return net


def _check_gradients(net: nn.Module, rules: Rules) -> None:
    name, device = type(net).__name__, next(net.parameters(), torch.empty(0)).device
    seen, masks = (to_tensors(each, device) for each in _positions(rules, observation_of(net)))
    with _failures_named(net, "in train mode"), torch.enable_grad():
        logits, values = masked_outputs(net.train(), seen, masks)
        if not logits.requires_grad:
            raise SolitaireError(f"{name}'s logits depend on no parameter that can be trained")
        (logits.log_softmax(1).amax(1) + values).sum().backward()
    for layer, weights in net.named_parameters():
        if weights.grad is not None and weights.grad.is_sparse:
            raise SolitaireError(f"{name}'s {layer} has sparse gradients: give it sparse=False")
        if weights.grad is not None and not weights.grad.isfinite().all():
            raise SolitaireError(f"{name}'s {layer} gets gradients that are NaN or infinite")
