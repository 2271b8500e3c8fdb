"""What a player's games depend on besides the options: code, files and environment variables."""

import contextlib
import contextvars
import functools
import hashlib
import importlib.metadata
import importlib.util
import json
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import solitaire_env

_PACKAGES = [Path(solitaire_env.__file__).parent, Path(__file__).parents[1]]
_LIBRARIES = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
_NUMBA_CACHE = (".nbi", ".nbc")
_IMPORT = re.compile(r"\b(?:from|import) +(\w[\w, ]*)")
_QUOTED_WORD = re.compile(r"""["'](\w+)["']""")
# These formats are usually opened by compiled code, which `files_read` cannot see.
_QUOTED_MODEL = re.compile(r"""["']([^"'\n]+\.(?:safetensors|onnx|gguf|h5|keras|pt))["']""")

#: Each path that has been opened within `files_read`, and whether it was ever for writing.
_opened = contextvars.ContextVar[dict[str, bool] | None]("opened", default=None)
_earlier_loads: list[set[Path]] = []


@contextlib.contextmanager
def files_read() -> Iterator[set[Path]]:
    """Gives a set that ends up holding the user's files which Python read within the block."""
    _listen_for_opens()
    files, opened = set[Path](), dict[str, bool]()
    token = _opened.set(opened)
    try:
        yield files
    finally:
        _opened.reset(token)
        for name in (name for name, written in opened.items() if not written):
            with contextlib.suppress(ValueError):
                name = importlib.util.source_from_cache(name) if name.endswith(".pyc") else name
            is_users = not _within(Path(name), [*_PACKAGES, *_LIBRARIES, "/proc", "/sys"])
            if is_users and os.path.isfile(name) and not name.endswith(_NUMBA_CACHE):
                files.add(Path(name))


@functools.cache
def _listen_for_opens() -> None:
    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (opened := _opened.get()) is not None:
            file, _, flags = arguments
            if not isinstance(file, int):
                name = os.path.abspath(os.fsdecode(file))
                opened[name] = opened.get(name) or bool(flags & (os.O_WRONLY | os.O_RDWR))

    sys.addaudithook(on_event)


def files_of_player(module: Path | None, read: set[Path]) -> set[Path]:
    """All the files behind a player, from its module's and those that were read as it loaded."""
    files = set(read)
    if module and not _within(module, _PACKAGES):
        is_installed = _within(module, _LIBRARIES) and module.with_name("__init__.py").exists()
        files.update(module.parent.rglob("*.py") if is_installed else [module])
    for file in list(files):
        for name in _QUOTED_MODEL.findall(_source_code([file])):
            files |= set(filter(os.path.isfile, (Path(name).absolute(), file.parent / name)))
    # Python reads a module only once, so its files were seen only for the first player to use it.
    imported = _imports(_source_code(files))
    for earlier in reversed(_earlier_loads):
        modules = [file for file in earlier if file.suffix == ".py"]
        if any(file in files or {file.stem, file.parent.name} & imported for file in modules):
            files = files | earlier
    _earlier_loads.append(files)
    return files


def code_checksum(files: set[Path]) -> str:
    """Of our packages, a player's files, and the libraries and variables that those files name."""
    code = _source_code(files)
    libraries = [[name, _version(name)] for name in sorted({"numpy", *_imports(code)})]
    variables = sorted(os.environ.keys() & _QUOTED_WORD.findall(code))
    values = [[name, os.environ[name]] for name in variables]
    return checksum([_own_code(), [*map(file_digest, sorted(files))], libraries, values])


def checksum(values: Any) -> str:
    return hashlib.blake2b(json.dumps(values).encode(), digest_size=6).hexdigest()


def file_digest(path: Path) -> str:
    if not os.path.isfile(path):
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "blake2b").hexdigest()


def _own_code() -> list[str]:
    """rules.py is left out: the rules count by their values, so that they can gain fields."""
    files = (f for package in _PACKAGES for f in sorted(package.rglob("*")) if f.name != "rules.py")
    return [file_digest(file) for file in files if file.suffix in (".py", ".npz")]


def _source_code(files: Iterable[Path]) -> str:
    return "\n".join(f.read_text("utf-8", "replace") for f in files if f.suffix == ".py")


def _imports(code: str) -> set[str]:
    return set(re.findall(r"\w+", " ".join(_IMPORT.findall(code))))


def _version(library: str) -> str | None:
    try:
        return importlib.metadata.version(library)
    except importlib.metadata.PackageNotFoundError:
        return None


def _within(path: Path, folders: Iterable[str | Path]) -> bool:
    return any(map(path.is_relative_to, folders))
