"""Where compiled kernels are kept.

Numba watches only the file that a function is in, and reuses file names, so it can serve old code
after a callee changes or a write fails. Each kernel therefore gets a folder named by a hash of all
that it is compiled from. Old code is then in another folder, whatever becomes of a write.
"""

import contextlib
import hashlib
import inspect
import shutil
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np


def cached_njit(function: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    """`numba.njit`, cached if there is anywhere to write. One thread at a time may call this."""
    caching = numba.njit(cache=True, **options)
    name = f"{function.__name__}-{stamp(function, options)}"
    with contextlib.suppress(RuntimeError):  # Numba's word for "nowhere to write"
        folder = str(Path(caching(function).stats.cache_path, name))
        # Numba reads this setting only as it decorates, so the user's own functions never see it.
        users_choice = numba.config.CACHE_DIR
        try:
            numba.config.CACHE_DIR = folder
            compiled = caching(function)
        finally:
            numba.config.CACHE_DIR = users_choice
        if compiled.stats.cache_path.startswith(folder):
            return compiled
    return numba.njit(**options)(function)


def is_to_blame(error: Exception) -> bool:
    """Whether an error came of reading or writing the cache, and so before the kernel ran."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__") == "numba.core.caching" for frame, _ in frames)


def discard(compiled: Any) -> None:
    """Remove one kernel's files. Numba keeps those of each install in a folder of their own."""
    shutil.rmtree(compiled.stats.cache_path, ignore_errors=True)


def is_ours(module: str | None) -> bool:
    return str(module).startswith("solitaire_")


def stamp(function: Callable[..., Any], options: Mapping[str, Any]) -> str:
    """A hash of the code and the constants that a kernel reaches, and of how it is compiled."""
    how = (numba.__version__, np.__version__, numba.config.BOUNDSCHECK, options)
    # Numba starts its list of a kernel's files afresh whenever that kernel's own file changes.
    own_file = Path(function.__code__.co_filename).read_bytes()
    reached = "\n".join(_describe((how, function), set()))
    return hashlib.sha256(own_file + reached.encode()).hexdigest()[:20]


def _describe(value: Any, met: set[Any], *, is_helper: bool = False) -> Iterator[str]:
    """Text that differs if the value, or what it names, would compile otherwise.

    It follows our own functions and anyone's helpers. It comes from what was imported, since the
    files may have been edited since.
    """
    if callable(value) and hasattr(value, "__wrapped__"):  # a helper or an intrinsic
        yield from _describe(getattr(value, "targetoptions", None), met)
        yield from _describe(inspect.unwrap(value), met, is_helper=hasattr(value, "targetoptions"))
    elif isinstance(value, FunctionType):
        yield value.__qualname__
        if (is_helper or is_ours(value.__module__)) and value not in met:
            met.add(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            yield from _describe((value.__defaults__, cells), met)
            yield from _describe_code(value.__code__, value.__globals__, met)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, Mapping | set | frozenset):
        yield from _describe(sorted(value.items() if isinstance(value, Mapping) else value), met)
    elif isinstance(value, tuple | list):
        yield str(getattr(value, "_fields", len(value)))  # a named tuple is read by its names
        for item in value:
            yield from _describe(item, met)
    else:
        yield value.__name__ if isinstance(value, ModuleType) else repr(value)


def _describe_code(code: CodeType, scope: Mapping[str, Any], met: set[Any]) -> Iterator[str]:
    yield f"{code.co_code.hex()} {code.co_names} {code.co_varnames}"
    for constant in code.co_consts:
        nested = isinstance(constant, CodeType)
        yield from _describe_code(constant, scope, met) if nested else _describe(constant, met)
    for value in (scope[name] for name in code.co_names if name in scope):
        if isinstance(value, ModuleType) and is_ours(value.__name__):
            value = [getattr(value, name, None) for name in code.co_names]
        yield from _describe(value, met)
