"""The agents use only what solitaire_env's modules export. import-linter checks the layers."""

import ast
import importlib
import inspect
import re

import pytest
from paths import ROOT

PRIVATE = re.compile(r"_\w*[^\W_]")  # IPython's `_repr_svg_` and dunders are protocols


def nodes_of(folder):
    for path in sorted((ROOT / folder).rglob("*.py")):
        yield path, list(ast.walk(ast.parse(path.read_text("utf-8"))))


@pytest.fixture(scope="module")
def private_names():
    """Types are not followed, so the agents may not use these names on any object but `self`."""
    names = set()
    for _, nodes in nodes_of("solitaire_env"):
        names |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        for owner in (node for node in nodes if isinstance(node, ast.ClassDef)):
            names |= {node.name for node in owner.body if isinstance(node, ast.FunctionDef)}
    return set(filter(PRIVATE.fullmatch, names)) - {"_asdict", "_replace"}  # any tuple's


def exported(module, name):
    return name in getattr(module, "__all__", ()) or name == "__version__"


def trespasses(nodes, private_names):
    """The line and the name of each use of something that solitaire_env keeps to itself."""
    modules = {}
    for node in nodes:
        match node:
            case ast.Import(names=aliases):
                for alias in aliases:
                    if alias.name.startswith("solitaire_env"):
                        modules[alias.asname or alias.name] = importlib.import_module(alias.name)
            case ast.ImportFrom(module=str(name), level=0) if name.startswith("solitaire_env"):
                for alias in node.names:
                    module = __import__(name, fromlist=[alias.name])
                    if inspect.ismodule(value := getattr(module, alias.name)):
                        modules[alias.asname or alias.name] = value
                    elif not exported(module, alias.name):
                        yield node.lineno, f"{name}.{alias.name}"
    for node in nodes:
        match node:
            case ast.Attribute(value=owner, attr=name) | ast.Call(
                ast.Name("getattr" | "setattr"), [owner, ast.Constant(name), *_]
            ):
                holder = ast.unparse(owner)
                if holder in modules:
                    if not exported(modules[holder], name) and f"{holder}.{name}" not in modules:
                        yield node.lineno, f"{holder}.{name}"
                elif name in private_names and holder not in ("self", "cls", "super()"):
                    yield node.lineno, f"{holder}.{name}"


@pytest.mark.parametrize("folder", ["agents", "examples"])
def test_only_exported_names_are_used(folder, private_names):
    found = [
        f"{path.relative_to(ROOT)}:{line}: {name}"
        for path, nodes in nodes_of(folder)
        for line, name in trespasses(nodes, private_names)
    ]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("from solitaire_env.rules import FIELDS, PRESETS", ["solitaire_env.rules.FIELDS"]),
        ("from solitaire_env import rules as r; r.FIELDS, r.PRESETS", ["r.FIELDS"]),
        ("import solitaire_env.rules; solitaire_env.rules.FIELDS", ["solitaire_env.rules.FIELDS"]),
        ("self._codes, self.game._codes, game._repr_svg_()", ["self.game._codes"]),
        ("getattr(game, '_codes')", ["game._codes"]),
    ],
)
def test_each_way_in_is_seen(code, names, private_names):
    assert [name for _, name in trespasses(list(ast.walk(ast.parse(code))), private_names)] == names
