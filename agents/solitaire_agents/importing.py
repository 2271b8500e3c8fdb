"""Imports the object that `FILE.py:object` or `module:object` names."""

import importlib
import importlib.machinery
import os
import re
import sys
from pathlib import Path
from typing import Any

import cloudpickle

from solitaire_env import SolitaireError
from solitaire_env.support.checks import brief

OBJECT = re.compile(r"(?P<module>.+\.py|[^\W\d][\w.]*):(?P<name>[^\W\d][\w.]*)")
_player_folders: set[str] = set()


def prefer_folder_of(source: str) -> None:
    """Have imports find the modules beside a `module:object`, and not another player's.

    Python knows a module by its name alone, and v1/ and v2/ may each have an agent.py and a net.py.
    """
    if not (found := OBJECT.fullmatch(source)):
        return
    # A console script, unlike `python`, does not look in the current folder.
    is_file = found["module"].endswith(".py")
    folder = os.path.dirname(os.path.abspath(found["module"])) if is_file else os.getcwd()
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    _player_folders.add(folder)
    importlib.invalidate_caches()
    for name, module in list(sys.modules.items()):
        file, top = str(getattr(module, "__dict__", {}).get("__file__")), name.partition(".")[0]
        places = (os.path.join(other, top) for other in _player_folders - {folder})
        is_others = any(file.startswith((f"{place}.", place + os.sep)) for place in places)
        if is_others and importlib.machinery.PathFinder.find_spec(top, [folder]):
            cloudpickle.register_pickle_by_value(module)  # a worker could not tell them by name
            del sys.modules[name]


def import_object(source: str) -> Any:
    """What `FILE.py:object` or `module:object` names."""
    if not (parts := OBJECT.fullmatch(source)):
        raise SolitaireError(f"expected FILE.py:NAME or module:NAME, not {brief(source)}")
    prefer_folder_of(source)
    given, name = parts["module"], parts["name"]
    module = Path(given).stem if given.endswith(".py") else given
    if module != given and not os.path.isfile(given):
        raise SolitaireError(f"could not import {module}: there is no file {given}")
    try:
        found: Any = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise SolitaireError(
            f"could not import {module}: {type(error).__name__}: {error}"
        ) from error
    if module != given and not os.path.samefile(getattr(found, "__file__", None) or ".", given):
        raise SolitaireError(f"another module is already named {module}: rename {given}")
    for part in name.split("."):
        if not hasattr(found, part):
            raise SolitaireError(f"{module} has no {name!r}")
        found = getattr(found, part)
    return found
