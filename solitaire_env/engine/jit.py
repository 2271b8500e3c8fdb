"""The decorators that compile kernels, and the cache that keeps the result.

A kernel may call kernels of its own folder and of this one. Numba's cache watches only the file
a function is in, so ours is stamped with every source that can reach the compiled code.
"""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

from .pipeline import CompactCompiler

F = TypeVar("F", bound=Callable[..., Any])

_ENGINE = Path(__file__).parent
# The engine takes constants from these.
_VALUES = (_ENGINE.parent / "cards.py", _ENGINE.parent / "rules.py")
# Without the runtime (`_nrt`) there is no reference counting, and allocating fails to compile.
_PLAIN = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_OPTIONS = {**_PLAIN, "pipeline_class": CompactCompiler, "no_rewrites": True}


@functools.cache
def _stamp(folder: Path) -> str:
    digest = hashlib.sha256(b"checked" if numba.config.BOUNDSCHECK else b"unchecked")
    for source in sorted({*_ENGINE.glob("*.py"), *folder.glob("*.py"), *_VALUES}):
        digest.update(source.read_bytes())
    return digest.hexdigest()


@functools.cache
def _announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("solitaire-env: compiling kernels for this machine...", file=sys.stderr, flush=True)


class _Cache(FunctionCache):
    """Compiles afresh where Numba's own cache would serve stale code or raise."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _stamp(Path(function.__code__.co_filename).parent)
        self._cache_file._source_stamp = self._sources

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's version first imports all its compiler's tables, which loading does not need.
        try:
            compiled = self._load_overload(signature, context)
        except Exception:  # a damaged cache file can fail in any way that unpickling can
            compiled = None
            with contextlib.suppress(OSError):
                self.flush()
        if compiled is None:
            _announce_compiling()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)


def kernel(function: F) -> F:
    """Compile a function that Python calls."""
    compiled = numba.njit(**_OPTIONS)(function)
    try:
        compiled._cache = _Cache(function)
    except (RuntimeError, OSError):  # no folder can be written: compile in every process
        compile_now = compiled.compile

        def announce_and_compile(signature: Any) -> Any:
            _announce_compiling()
            return compile_now(signature)

        compiled.compile = announce_and_compile
    return cast(F, compiled)


def unchecked(compiled: F) -> F:
    """A kernel without Numba's look at its arguments' types, which can cost more than its work.

    It must have been called already, and only ever with the types that it will be given.
    """
    [overload] = cast(Any, compiled).overloads.values()
    return cast(F, overload.entry_point)


def helper(function: F) -> F:
    """Compile a function that only kernels call. Calling it from Python crashes."""
    return cast(F, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))


def arithmetic(function: F) -> F:
    """A helper with long loops over floats, which LLVM may reorder and vectorise."""
    options = {**_PLAIN, "fastmath": {"reassoc", "contract", "nsz"}}
    return cast(F, numba.njit(**options, no_cpython_wrapper=True)(function))


def inline(function: F) -> F:
    """A helper small enough to be copied into its callers."""
    return cast(F, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function))
