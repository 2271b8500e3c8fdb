"""Sends work to other processes with the user's code as it is here, and not as it is on disk."""

import contextlib
import hashlib
import io
import os
import pickle
import sys
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from solitaire_env import SolitaireError
from solitaire_env.errors import failing_as

#: No later than this did a command import any of the user's modules.
STARTED = time.time()
_STANDARD_LIBRARY = (os.path.dirname(os.__file__) + os.sep, os.path.join(sys.base_prefix, "DLLs"))
_OURS = ("solitaire_env", "solitaire_agents", "__main__", "__mp_main__")
_CLOCK_TICK = 0.01  # a file's times may lag the clock by this many seconds


class NotPortableError(SolitaireError):
    """The work cannot be rebuilt in another process."""


class _OtherCodeError(BaseException):
    """No Exception, so that neither a player nor the code that reports its errors catches it."""


def dumps(value: Any) -> bytes:
    """A pickle that holds the code and the globals that `value` uses from the user's modules."""
    registered = cloudpickle.list_registry_pickle_by_value()
    with failing_as(NotPortableError, "pickling failed"), contextlib.ExitStack() as stack:
        for name in _own_modules().keys() - registered:
            # cloudpickle goes by the name alone, which for an alias is not the module's own.
            cloudpickle.register_pickle_by_value(module := ModuleType(name))
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.CloudPickler):
    def reducer_override(self, value: Any) -> Any:
        """A module and its functions must share their globals, of which cloudpickle makes two."""
        if not (isinstance(value, ModuleType) and _own_file(value)):
            return super().reducer_override(value)
        left_out = ("__builtins__", "__loader__", "__spec__")
        state = {key: each for key, each in vars(value).items() if key not in left_out}
        return _Module, (self.globals_ref.setdefault(id(vars(value)), {}),), state


class _Module:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.__dict__ = namespace


def _own_file(module: Any) -> str | None:
    """Its file or folder, unless it is of the standard library, an installed package or ours."""
    about = vars(module) if isinstance(module, ModuleType) else {}
    try:
        file = about.get("__file__") or next(iter(about.get("__path__") or ()), None)
    except KeyError:  # a bare folder, in a package that is no longer imported
        return None
    if not isinstance(file, str) or not os.path.isabs(file) or file.startswith(_STANDARD_LIBRARY):
        return None
    is_installed = "site-packages" in file or "dist-packages" in file
    return None if is_installed or module.__name__.partition(".")[0] in _OURS else file


def _own_modules() -> dict[str, str]:
    return {name: file for name, each in sys.modules.copy().items() if (file := _own_file(each))}


def unchanged_modules(since: float, but: Container[str] = ()) -> dict[str, str]:
    """For each of the user's modules, its checksum, which is empty unless the file is older."""
    found = dict.fromkeys(files := _own_modules(), "")
    for name in (name for name in files if name not in but):
        with contextlib.suppress(OSError):
            digest, stat = _digest(files[name]), os.stat(files[name])
            if max(stat.st_mtime, stat.st_ctime) < since - _CLOCK_TICK:
                found[name] = digest
    return found


def _digest(file: str | None) -> str:
    is_file = file is not None and os.path.isfile(file)  # a package may be a bare folder
    return hashlib.blake2b(Path(str(file)).read_bytes()).hexdigest() if is_file else "folder"


class Parcel:
    """A function for a worker to call, and a guard on what the worker imports.

    Some code is found by its name whatever we do, such as an import inside a function. A module of
    the user's that this process has imported may be imported there only if `importable` has the
    checksum of its file.
    """

    def __init__(self, work: Callable[[Any], Iterable[Any]], importable: Mapping[str, str]) -> None:
        self._checksums = dict.fromkeys(_own_modules(), "") | dict(importable)
        self._pickle = dumps(work)
        self._work: Any = None

    def run(self, chunk: Any) -> Iterator[Any]:
        """Only in a worker. Raises NotPortableError in place of running other code."""
        try:
            if self._work is None:
                for name in _own_modules():  # Ray's workers may have them from an earlier run
                    del sys.modules[name]
                others = (each for each in sys.meta_path if not isinstance(each, Parcel))
                sys.meta_path[:] = [self, *others]
                with failing_as(NotPortableError, "unpickling failed"):
                    self._work = pickle.loads(self._pickle)
            yield from self._work(chunk)
        except _OtherCodeError as error:
            raise NotPortableError(
                f"a worker would import {error} again, which may no longer be the same code: "
                "import it outside any function"
            ) from None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """Python asks this before each import, once `run` has begun."""
        if name in self._checksums:
            specs = (each.find_spec(name, path) for each in sys.meta_path if each is not self)
            spec = next(filter(None, specs), None)
            if spec is None or _digest(spec.origin) != self._checksums[name]:
                raise _OtherCodeError(name)
