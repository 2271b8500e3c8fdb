"""All that a run needs to go on. It is one weights file, so a kill cannot leave it half saved.

Every tensor is stored under a name, so a class may make its layers in any order.
"""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from solitaire_env import FormatError, SolitaireError
from solitaire_env.support.files import error_context

from ..algorithms.base import Algorithm, attributes_of, parameters_of
from ..networks.building import arrays_of, load_arrays
from ..networks.calling import to_array
from ..storage import runs
from ..storage.migrations import parameter_name
from ..storage.weights import Weights

State = dict[str, NDArray[Any]]


@dataclasses.dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0
    games: int = 0
    #: The rows of progress.csv.
    rows: list[dict[str, float]] = dataclasses.field(default_factory=list)


def state_of(algorithm: Algorithm) -> State:
    """What an algorithm keeps beside its network, under the names of its attributes."""
    state = {name: to_array(each) for name, each in attributes_of(algorithm, nn.Parameter).items()}
    state |= {name: _saved_array(algorithm, name) for name in algorithm.saved}
    for owner, module in _other_modules(algorithm).items():
        state |= {f"{owner}/{name}": array for name, array in arrays_of(module).items()}
    for owner, optimizer in attributes_of(algorithm, torch.optim.Optimizer).items():
        for name, parameter in parameters_of(algorithm, optimizer).items():
            for moment, value in optimizer.state.get(parameter, {}).items():
                state[f"{owner}/{name}/{moment}"] = to_array(torch.as_tensor(value))
        state[f"{owner}.class"] = np.array(type(optimizer).__name__)
        # Some optimizers adapt a number in each group, as Prodigy does its step size.
        for place, group in enumerate(optimizer.param_groups):
            for key, value in group.items():
                is_adapted = isinstance(value, int | float) and value != optimizer.defaults.get(key)
                if is_adapted and key not in ("lr", "initial_lr"):
                    state[f"{owner}.{place}/{key}"] = np.array(value)
    return state


def _saved_array(algorithm: Algorithm, name: str) -> NDArray[Any]:
    value = getattr(algorithm, name, None)
    if isinstance(value, torch.Tensor):
        return to_array(value)
    is_plain = isinstance(value, int | float | list | np.number | np.ndarray)
    if is_plain and (array := np.array(value)).dtype.kind in "biufc":
        return array
    raise SolitaireError(
        f"{type(algorithm).__name__}.saved must be a tuple of the names of attributes that "
        f"hold numbers, arrays or tensors, and {name!r} is not one"
    )


def restore(algorithm: Algorithm, state: State) -> None:
    """The inverse of `state_of`."""
    with _damage_explained():
        for name, parameter in attributes_of(algorithm, nn.Parameter).items():
            parameter.detach().copy_(torch.tensor(state[name]))
        for name in algorithm.saved:
            value, array = getattr(algorithm, name), state[name]
            if isinstance(value, torch.Tensor):
                setattr(algorithm, name, torch.tensor(array).to(value))
            else:
                setattr(algorithm, name, array if isinstance(value, np.ndarray) else array.tolist())
        for owner, module in _other_modules(algorithm).items():
            with error_context(f"the checkpoint's {owner}"):
                load_arrays(module, _under(owner, state))
        for owner, optimizer in attributes_of(algorithm, torch.optim.Optimizer).items():
            if (stored := state.get(f"{owner}.class")) and stored != type(optimizer).__name__:
                raise SolitaireError(f"the run trains by {stored}, and cannot change its {owner}")
            names, loaded = list(parameters_of(algorithm, optimizer)), optimizer.state_dict()
            for key, array in _under(owner, state).items():
                name, _, moment = key.rpartition("/")
                place = names.index(parameter_name(name, names))
                loaded["state"].setdefault(place, {})[moment] = torch.tensor(array)
            for place, group in enumerate(loaded["param_groups"]):
                group |= {k: each.item() for k, each in _under(f"{owner}.{place}", state).items()}
            optimizer.load_state_dict(loaded)


def _other_modules(algorithm: Algorithm) -> dict[str, nn.Module]:
    modules = attributes_of(algorithm, nn.Module)
    return {name: module for name, module in modules.items() if module is not algorithm.network}


def _under(owner: str, state: Mapping[str, Any]) -> State:
    names = (name for name in state if name.startswith(f"{owner}/"))
    return {name.partition("/")[2]: state[name] for name in names}


def progress_of(saved: Weights, folder: Path) -> Progress:
    """How far a run had come at its latest save, which may be of its weights alone."""
    with _damage_explained():
        if "progress" in saved.card:
            return Progress(**saved.card["progress"])
        steps, history = saved.card["steps"], runs.read_history(folder / runs.PROGRESS)
        rows = [
            {name: value for name, value in zip(history, row, strict=True) if not math.isnan(value)}
            for row in zip(*(column.tolist() for column in history.values()), strict=True)
        ]
        rows = [row | {key: int(row[key]) for key in ("steps", "games")} for row in rows]
        rows = [row for row in rows if row["steps"] <= steps]
        return Progress(steps, saved.card["seconds"], int(rows[-1]["games"]) if rows else 0, rows)


@contextlib.contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except SolitaireError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        problem = "the checkpoint is damaged, or its algorithm kept other things"
        raise FormatError(f"{problem} ({error!r})") from None
