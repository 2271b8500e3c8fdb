"""The decorators that compile kernels."""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from ..errors import SolitaireError
from . import cache

F = TypeVar("F", bound=Callable[..., Any])

# The only options that Numba does not document, and the reason for the ceiling on its version in
# pyproject.toml. docs/performance.md says what they gain. Without the runtime (`_nrt`) arrays
# are not reference counted, and a kernel that allocates fails to compile.
_LEAN = {"_nrt": False, "no_cfunc_wrapper": True, "no_rewrites": True}
_FOR_KERNELS_ONLY = {"no_cpython_wrapper": True}

_OPTIONS = {"nogil": True, "error_model": "numpy", **_LEAN}
_CHOOSING = threading.Lock()


def kernel(function: F) -> F:
    """Compile a function that only Python calls, when it is first called, and cache the code."""
    compiled = None

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            if numba.config.DISABLE_JIT:
                raise SolitaireError(
                    "NUMBA_DISABLE_JIT is set, and solitaire-env runs only as compiled code: "
                    "unset that variable"
                )
            with _CHOOSING:
                compiled = compiled or cache.cached_njit(function, _OPTIONS)
                vars(call)["compiled"] = compiled
        try:
            return compiled(*arguments)
        except Exception as error:
            if not cache.is_to_blame(error):
                raise
        cache.discard(compiled)
        compiled = vars(call)["compiled"] = numba.njit(**_OPTIONS)(function)
        return compiled(*arguments)

    return cast(F, call)


def unchecked(called: F) -> F:
    """A kernel without Numba's look at its arguments' types, which can cost more than its work.

    It must have been called already, and only ever with the types that it will be given.
    """
    compiled = vars(called)["compiled"]
    [signature] = compiled.signatures
    return cast(F, compiled.compile(signature))


def helper(function: F, **options: Any) -> F:
    """Compile a function that only kernels call. Calling it from Python crashes."""
    return cast(F, numba.njit(**_OPTIONS, **_FOR_KERNELS_ONLY, **options)(function))


def arithmetic(function: F) -> F:
    """A helper with long loops over floats, which LLVM may reorder and vectorise."""
    return helper(function, fastmath={"reassoc", "contract", "nsz"})


def inline(function: F) -> F:
    """A helper small enough to be copied into its callers."""
    return helper(function, forceinline=True)


class _Announcer(event.Listener):
    """Tells a terminal, once, why the first call is slow."""

    done = False

    def on_start(self, compiling: Any) -> None:
        if not self.done and cache.is_ours(compiling.data["dispatcher"].py_func.__module__):
            self.done = True
            if sys.stderr is not None and sys.stderr.isatty():
                print("solitaire-env: compiling kernels for this machine...", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
