"""From a shipped agent's name, a run's folder or a path to the file of its weights."""

import os
import re
from pathlib import Path

from solitaire_env import Rules, SolitaireError

from .runs import BEST, LAST, SETTINGS, weights_in
from .weights import SHIPPED


def shipped_name(source: object) -> str | None:
    """The full name of shipped weights: `ppo-v0` for itself, and for `ppo` while it is newest."""
    name = source.strip().lower() if isinstance(source, str) else ""
    if not (found := re.fullmatch(r"([a-z]+)(?:-v([0-9]{1,4}))?", name)):
        return None
    newest = len(list(SHIPPED.glob(f"{found[1]}-v*"))) - 1
    version = newest if found[2] is None else int(found[2])
    return f"{found[1]}-v{version}" if 0 <= version <= newest else None


def check_unambiguous(name: str) -> None:
    """Refuse a built-in's name if it is also that of a run or a model in the current folder."""
    files = [name, f"{name}.zip", *(os.path.join(name, each) for each in (SETTINGS, BEST, LAST))]
    if any(map(os.path.isfile, files)):
        full_name = shipped_name(name)
        remedy = "rename yours" if full_name in (None, name) else f"write {full_name}"
        raise SolitaireError(
            f"{name} is both a built-in agent and a run or a file in this folder: write ./{name} "
            f"for yours, or {remedy} for the built-in"
        )


def shipped_files(name: str) -> list[Path]:
    """A versioned name has a file for each game."""
    return sorted((SHIPPED / name).glob("*.npz"))


def is_other_family(trained_on: Rules, rules: Rules) -> bool:
    """Games of one deck are played with the weights of one deck, and the rest with the others."""
    return (trained_on.decks > 1) != (rules.decks > 1)


def find_model(name: str) -> Path | None:
    """The file that a path stands for. Stable-Baselines3 lets people leave out `.zip`."""
    path = os.path.expanduser(name)
    if os.path.isdir(path):
        return weights_in(Path(path))
    return next((Path(file) for file in (path, f"{path}.zip") if os.path.isfile(file)), None)


def find_weights(source: str | os.PathLike[str], rules: Rules | None) -> Path:
    """The file of a shipped name, a run's folder or a model."""
    name = os.fspath(source)
    if shipped := shipped_name(source):
        check_unambiguous(name)
        if rules is None:
            raise SolitaireError(f"{name} has weights for each game: say which game to load")
        files = shipped_files(shipped)
        return min(files, key=lambda file: is_other_family(Rules.named(file.stem), rules))
    if (path := find_model(name)) is None:
        raise SolitaireError(
            f"no model {name!r}: it is not a file, a run's folder or a shipped name"
        )
    return path
