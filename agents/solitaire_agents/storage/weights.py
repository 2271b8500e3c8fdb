"""Weights files: plain arrays and a JSON card in one `.npz`, and never a pickle."""

import dataclasses
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import FormatError, Rules, SolitaireError
from solitaire_env.envs.registry import env_id_for
from solitaire_env.rules import as_rules
from solitaire_env.support.checks import brief, finite_number
from solitaire_env.support.files import atomic_write, check_size, check_version, error_context

from .migrations import migrate_weights

FORMAT = 3
#: The `encoding_version` and `features_version` of the files that this release plays.
_VERSIONS = {"encoding_version": 0, "features_version": 0}
MAX_BYTES = 2_000_000_000
SHIPPED = Path(__file__).parents[1] / "weights"
# What NumPy, zipfile and json raise on a file that is cut short or garbled.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


@dataclasses.dataclass(frozen=True)
class Weights:
    card: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    #: A few positions, with the network's outputs on them.
    probe: dict[str, NDArray[Any]] = dataclasses.field(default_factory=dict)
    #: In a checkpoint, all else that the algorithm keeps, such as its optimizer's state.
    state: dict[str, NDArray[Any]] = dataclasses.field(default_factory=dict)
    #: For `search`, the arrays of a `CardGraphNet` whose value it also consults.
    graph: dict[str, NDArray[Any]] = dataclasses.field(default_factory=dict)

    @property
    def rules(self) -> Rules:
        return as_rules(self.card["rules"])

    @property
    def policy(self) -> str:
        return str(self.card["policy"])

    @property
    def reward_scale(self) -> float:
        """What its training multiplied rewards by, and so the unit of its stored critic."""
        return finite_number("reward_scale", self.card.get("reward_scale"), positive=True)

    def layers(self, shapes: Mapping[str, tuple[int, ...]]) -> list[NDArray[np.float32]]:
        """The named arrays, each checked against its shape, in which -1 allows any length."""
        for name, shape in shapes.items():
            found = self.arrays[name].shape if name in self.arrays else None
            pairs = zip(found or (), shape, strict=False)
            if found is None or len(found) != len(shape) or any(b not in (a, -1) for a, b in pairs):
                problem = "is missing" if found is None else f"has the wrong shape, {found}"
                raise FormatError(f"the model is damaged: its layer {name!r} {problem}")
        return [np.ascontiguousarray(self.arrays[name], np.float32) for name in shapes]

    def write(self, path: Path) -> None:
        members: dict[str, Any] = {"card": np.array(json.dumps(self.card)), **self.arrays}
        for part in ("probe", "state", "graph"):
            members |= {f"{part}/{name}": array for name, array in getattr(self, part).items()}
        with error_context(path):  # a larger file would not be read again
            check_size(sum(array.nbytes + 128 for array in members.values()), MAX_BYTES)
        with atomic_write(path) as file:
            np.savez(file, **members)


def new_card(rules: Rules, policy: str, **facts: Any) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "policy": policy,
        "env_id": env_id_for(rules),
        "rules": rules.name or rules.to_dict(),
        **_VERSIONS,
        **facts,
    }


def read_weights(path: Path) -> Weights:
    with error_context(path), path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                check_size(sum(member.file_size for member in archive.infolist()), MAX_BYTES)
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                    for name in archive.namelist()
                }
            card = json.loads(str(arrays.pop("card")))
            _check_card(card)
            if card["format"] < FORMAT:
                arrays = migrate_weights(card, arrays)
        except SolitaireError:
            raise
        except (*_DAMAGE, MemoryError) as error:
            cause = f"it has no {error.args[0]}" if isinstance(error, KeyError) else error
            raise FormatError(f"not a model file, or a damaged one ({cause})") from None
        probe, state = _take_part("probe/", arrays), _take_part("state/", arrays)
        for name, array in arrays.items():
            # A user's network may hold infinities, as in an attention mask.
            if (
                array.dtype.kind not in "fiubc"
                or not (np.isfinite(array) | (np.isinf(array) & ("network" in card))).all()
            ):
                raise FormatError(f"the model is damaged: {name!r} is not all finite numbers")
        graph = _take_part("graph/", arrays)
        return Weights(card, arrays, probe, state, graph)


def _take_part(prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): arrays.pop(name) for name in names}


def _check_card(card: object) -> None:
    if not isinstance(card, dict):
        raise FormatError(f"the model's card is damaged: {brief(card)}")
    check_version("the model", card.get("format"), FORMAT)
    if not isinstance(card.get("policy"), str):
        raise FormatError("the model's card is damaged: it names no policy")
    for key, known in _VERSIONS.items():
        if card.get(key) != known:
            raise FormatError(
                f"the model has {key} {brief(card.get(key))}, which this release does not know: "
                "upgrade solitaire-env"
            )
    as_rules(card.get("rules"))
    check_class_entry(card.get("network"))


def check_class_entry(entry: object) -> None:
    """Refuse a damaged description of the user's own network or algorithm."""
    match entry:
        case None | {"class": str(), "kwargs": dict()}:
            pass
        case _:
            raise FormatError(f"the description of its class is damaged: {brief(entry)}")


def is_sb3_zip(path: Path) -> bool:
    """Whether a file is a model that Stable-Baselines3 saved, and so not a weights file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "policy.pth" in archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False
