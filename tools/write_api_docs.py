"""Writes docs/api.md from the docstrings: `make docs`.

It reads the source and imports none of it, so it needs no extra, and signatures keep the names
that their authors gave to types. A `#:` comment is the docstring of the attribute below it.
A constructor whose docstring begins with "Internal" is left out.
"""

import ast
import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/api.md"
#: How the package calls a player. Users' own players need none of these.
PLAYER_CONTRACT = {"check", "check_deals", "checksum", "start_at", "finish", "action_at"}
PLAYER_CONTRACT |= {"actions_for", "logits", "choose", "waits_for_server", "needs_shuffled_rows"}
#: Each public module, with a package that must be installed to import it.
PUBLIC_MODULES = {
    "solitaire_env": "numpy",
    "solitaire_env.wrappers": "numpy",
    "solitaire_env.widget": "anywidget",
    "solitaire_agents": "numpy",
    "solitaire_agents.algorithms": "torch",
    "solitaire_agents.networks": "torch",
    "solitaire_agents.sb3": "sb3_contrib",
}
OPENING = """\
# API reference

<!-- Written by tools/write_api_docs.py. Change a docstring, then run `make docs`. -->

This page lists everything that is public. [Compatibility](compatibility.md) says what stays as it
is. In the signatures:

| type | takes |
|---|---|
| `RulesLike` | a `Rules`, a preset's name such as `"marie-rose"`, or a dict of fields |
| `DealsLike` | a range, a list of deal numbers, `"A:B"`, `"test"` or `"validation"` |
| `PathLike` | a string or a `Path` |
"""
WIDTH = 96


class Definition(NamedTuple):
    """A statement that defines a name, and the file that holds it."""

    name: str
    path: Path
    node: ast.stmt

    @property
    def doc(self) -> str:
        """Its own docstring: an inherited one does not count."""
        if isinstance(self.node, ast.FunctionDef | ast.ClassDef):
            return ast.get_docstring(self.node) or ""
        above = [line.strip() for line in lines_of(self.path)[: self.node.lineno - 1]]
        comment = itertools.takewhile(lambda line: line.startswith("#:"), reversed(above))
        return " ".join(line[2:].strip() for line in reversed(list(comment)))


@functools.cache
def lines_of(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines()


@functools.cache
def tree_of(path: Path) -> ast.Module:
    return ast.parse("\n".join(lines_of(path)))


def file_of(module: str, folder: Path | None = None) -> Path:
    folder = folder or (ROOT / "agents" if module.startswith("solitaire_agents") else ROOT)
    stem = folder.joinpath(*module.split("."))
    return stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")


def definitions(path: Path, statements: list[ast.stmt]) -> dict[str, Definition]:
    """What the statements define. Overloads give way to the function, and setters to the getter."""
    found = {}
    for node in statements:
        match node:
            case ast.FunctionDef(decorator_list=[ast.Attribute(attr="setter")]):
                pass
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.AnnAssign(target=ast.Name(id=name) | ast.Attribute(attr=name))
                | ast.Assign(targets=[ast.Name(id=name) | ast.Attribute(attr=name)])
            ):
                found[name] = Definition(name, path, node)
    return found


def find(path: Path, name: str) -> Definition | None:
    """Follow a module's name through imports to its definition. None for another library's."""
    if not path.exists():
        return None
    for node in ast.walk(tree_of(path)):
        if isinstance(node, ast.ImportFrom) and name in [alias.name for alias in node.names]:
            folder = path.parents[node.level - 1] if node.level else None
            return find(file_of(node.module or "", folder), name)
    return definitions(path, tree_of(path).body).get(name)


def exports(module: str) -> list[Definition]:
    """The definitions of the names in a module's `__all__`."""
    path = file_of(module)
    match find(path, "__all__"):
        case Definition(node=ast.Assign(value=names)):
            return [found for name in ast.literal_eval(names) if (found := find(path, name))]
    return []


def members(owner: Definition) -> dict[str, Definition]:
    """A class's members, with those of our own bases and the attributes that have a `#:`."""
    if not isinstance(owner.node, ast.ClassDef):
        return {}
    found: dict[str, Definition] = {}
    for base in owner.node.bases:
        if ours := find(owner.path, ast.unparse(base)):
            found |= members(ours)
    own = definitions(owner.path, owner.node.body)
    if "__init__" in own and isinstance(constructor := own["__init__"].node, ast.FunctionDef):
        found |= {k: v for k, v in definitions(owner.path, constructor.body).items() if v.doc}
    return found | own


def public_members(owner: Definition) -> list[Definition]:
    """Leaves out Gymnasium's own attributes, and the traits that widgets share with scripts."""
    return [
        member
        for name, member in members(owner).items()
        if not name.startswith("_")
        and name not in PLAYER_CONTRACT
        and (
            member.doc
            or not re.match(r"(metadata|spec)\b|\w+ = traitlets\.", ast.unparse(member.node))
        )
    ]


def undocumented() -> Iterator[str]:
    """Public names with no docstring. A class's own may describe its attributes, in backticks."""
    for module in PUBLIC_MODULES:
        for export in exports(module):
            if not export.doc:
                yield f"{module}.{export.name}"
            for member in public_members(export):
                is_attribute = not isinstance(member.node, ast.FunctionDef)
                if not member.doc and not (is_attribute and f"`{member.name}`" in export.doc):
                    yield f"{module}.{export.name}.{member.name}"


def signature(name: str, node: ast.stmt, width: int = WIDTH) -> str:
    match node:
        case ast.FunctionDef(args=arguments, returns=returns, decorator_list=decorators):
            result = re.sub(r"^'(.*)'$", r"\1", ast.unparse(returns) if returns else "None")
            if any("property" in ast.unparse(decorator) for decorator in decorators):
                return f"{name}: {result}"
            ending = "" if result == "None" else f" -> {result}"
            listed = re.sub(r"^(self|cls)(, /)?(, |$)", "", ast.unparse(arguments))
            split = re.split(r", (?=[*/]|\w+: )", listed)
            parameters = [parameter.replace("=", " = ", 1) for parameter in split]
            if len(line := f"{name}({', '.join(parameters)}){ending}") <= width:
                return line
            lines = [""]
            for parameter in parameters:
                lines += [""] * (len(lines[-1]) + len(parameter) > width - 5)
                lines[-1] += f" {parameter},"
            return f"{name}(\n" + "".join(f"   {line}\n" for line in lines) + f"){ending}"
        case ast.AnnAssign(annotation=ast.Name(id="TypeAlias"), value=ast.expr() as value):
            return f"{name} = {ast.unparse(value)}"
        case ast.AnnAssign(annotation=annotation, value=ast.Constant(value=default)):
            return f"{name}: {ast.unparse(annotation)} = {default!r}"
        case ast.AnnAssign(annotation=annotation):
            return f"{name}: {ast.unparse(annotation)}"
        case ast.Assign(value=ast.Constant(value=constant)):
            return f"{name} = {constant!r}"
    return name


def prose(doc: str) -> str:
    """A docstring as Markdown: it links the pages that it names, and keeps aligned text as is."""
    paragraphs = []
    for paragraph in doc.split("\n\n"):
        if re.search(r"^ +\S|\S  +\S", paragraph, re.MULTILINE) and paragraph[0] not in "-|":
            paragraphs.append(f"```text\n{paragraph}\n```")
        else:
            paragraphs.append(re.sub(r"\bdocs/([\w-]+\.md)", r"[\1](\1)", paragraph))
    return "\n\n".join(paragraphs)


def section(export: Definition, listed: set[ast.stmt]) -> Iterator[str]:
    yield f"### `{export.name}`"
    if isinstance(export.node, ast.ClassDef):
        bases = ", ".join(ast.unparse(base).partition("[")[0] for base in export.node.bases)
        lines = [f"class {export.name}" + f"({bases})" * bool(bases)]
        constructor = members(export).get("__init__")
        if constructor and not constructor.doc.startswith("Internal"):
            lines.append(signature(export.name, constructor.node))
    else:
        lines = [signature(export.name, export.node)]
    yield "\n".join(["```py", *lines, "```"])
    yield prose(export.doc)
    items = []
    for member in public_members(export):
        if member.node in listed:  # under a public base class
            continue
        listed.add(member.node)
        name = f"{export.name}.{member.name}"
        item = f"`{signature(name, member.node, width=10**6)}`"
        items.append("- " + "\\\n".join(filter(None, [item, prose(member.doc)])))
    yield "\n".join(re.sub(r"\n(?=.)", "\n  ", item) for item in items)


def page() -> str:
    parts = [OPENING.rstrip()]
    for module in PUBLIC_MODULES:
        parts += [f"## `{module}`", prose(ast.get_docstring(tree_of(file_of(module))) or "")]
        listed: set[ast.stmt] = set()
        parts += [part for export in exports(module) for part in section(export, listed)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
