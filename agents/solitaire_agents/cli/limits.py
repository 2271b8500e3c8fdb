"""The solver's limits as options."""

import re
from typing import Annotated

import typer

from solitaire_env import SolitaireError
from solitaire_env.solver.solve import DEFAULT_SECONDS
from solitaire_env.support.checks import brief, finite_number, whole_number

MaxSeconds = Annotated[
    float | None,
    typer.Option(
        metavar="S",
        help="Time for each search.",
        show_default=f"{DEFAULT_SECONDS:g}, unless --max-states is given",
    ),
]
MaxStates = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="Positions for each search. Alone, it makes answers repeatable."
    ),
]


def search_limits(seconds: float | None, states: int | None) -> tuple[float | None, int | None]:
    if seconds is not None:
        finite_number("--max-seconds", seconds, positive=True)
    if states is not None:
        return seconds, whole_number("--max-states", states, 1)
    return seconds or DEFAULT_SECONDS, None


def memory_size(text: str) -> int:
    """Bytes from `512MB`, `1.5 GiB`, `2g` or a bare count. Units go by 1,024."""
    found = re.fullmatch(r"(\d{1,15}(?:\.\d{1,9})?)\s*(?:([kmgt])i?)?b?", text.strip().lower())
    size = int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " ")) if found else 0
    if not 1 << 20 <= size <= 1 << 50:
        raise SolitaireError(
            f"--max-memory takes a size of at least 1MB, such as 512MB or 2GB, not {brief(text)}"
        )
    return size
