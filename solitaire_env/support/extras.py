"""The error for an optional dependency that is not installed."""

import importlib
import importlib.util
from pathlib import Path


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
