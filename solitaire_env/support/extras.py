"""Imports put off until they are needed."""

import importlib
import importlib.util
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

__all__ = ["MissingExtraError", "lazy_names", "require_extra"]


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message gives the command that installs it."""


def require_extra(extra: str, *modules: str) -> None:
    """Call before importing what an extra installs."""
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if missing:
        checkout = Path(__file__).parents[2]
        known = (checkout / "pyproject.toml").exists()
        command = f'pip install -e "{checkout}[{extra}]"' if known else f'pip install ".[{extra}]"'
        where = "" if known else " in a checkout of solitaire-env"
        raise MissingExtraError(
            f"this needs the '{extra}' extra ({missing[0]} is not installed): run {command}{where}"
        )


def lazy_names(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A module `__getattr__` that takes each name from its module on first use."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(modules[name], package), name)

    return find
