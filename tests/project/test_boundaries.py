"""The agents use no private name of solitaire_env. import-linter checks the layers."""

import ast
import re

import pytest
from paths import ROOT
from write_api_docs import PUBLIC_MODULES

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


def trespasses(nodes, private_names):
    """The line and the name of each use of something that solitaire_env keeps to itself."""
    for node in nodes:
        match node:
            case ast.ImportFrom(module=str(module), level=0) if module.startswith("solitaire_env"):
                names = filter(PRIVATE.fullmatch, (alias.name for alias in node.names))
                yield from ((node.lineno, f"{module}.{name}") for name in names)
            case ast.Attribute(value=owner, attr=name) | ast.Call(
                ast.Name("getattr" | "setattr"), [owner, ast.Constant(name), *_]
            ) if name in private_names and ast.unparse(owner) not in ("self", "cls", "super()"):
                yield node.lineno, f"{ast.unparse(owner)}.{name}"


@pytest.mark.parametrize("folder", ["agents", "examples"])
def test_no_private_name_is_used(folder, private_names):
    found = [
        f"{path.relative_to(ROOT)}:{line}: {name}"
        for path, nodes in nodes_of(folder)
        for line, name in trespasses(nodes, private_names)
    ]
    assert not found, "\n".join(found)


def test_the_examples_import_only_public_modules():
    imports = (node for _, nodes in nodes_of("examples") for node in nodes)
    modules = {node.module for node in imports if isinstance(node, ast.ImportFrom)}
    assert {name for name in modules if name.startswith("solitaire_")} <= PUBLIC_MODULES.keys()


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("from solitaire_env.rules import _deal, PRESETS", ["solitaire_env.rules._deal"]),
        ("self._codes, self.game._codes, game._repr_svg_()", ["self.game._codes"]),
        ("getattr(game, '_codes')", ["game._codes"]),
    ],
)
def test_each_way_in_is_seen(code, names, private_names):
    assert [name for _, name in trespasses(list(ast.walk(ast.parse(code))), private_names)] == names
