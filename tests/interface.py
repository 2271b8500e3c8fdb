"""The public interface as lines of text, and whether today's code still honours a stored line."""

import ast
import dataclasses
import enum
import importlib
import inspect
import re

import typer.main
from write_api_docs import PUBLIC_MODULES

from solitaire_agents import cli, load_agent

#: Each part of the interface, with what must be installed to see it.
PARTS = {**PUBLIC_MODULES, "built-in-agents": "numpy", "command-line": "typer"}
AGENTS = ("random", "greedy", "mlp", "ppo", "search", "solver")
AGENT_MEMBERS = ("name", "sees_stock", "start", "hint", "policy", "probabilities", "value")


def _signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return str(inspect.Signature([one for one in bare if not one.name.startswith("_")]))


def _ours(thing):
    return thing.__module__.startswith("solitaire_")


def _class_lines(name, cls):
    if issubclass(cls, enum.Enum):
        return [f"{name}.{member.name} = {member.value!r}" for member in cls]
    bases = [base.__name__ for base in cls.__bases__ if not base.__name__.startswith("_")]
    lines = [f"class {name}({', '.join(bases)})"]
    members = {member for base in filter(_ours, cls.__mro__) for member in vars(base)}
    if "__init__" in members:
        lines.append(f"{name}{_signature(cls.__init__)}")
    if dataclasses.is_dataclass(cls):
        members |= {field.name for field in dataclasses.fields(cls)}
    return lines + [_member_line(name, cls, one) for one in sorted(members) if one[0] != "_"]


def _member_line(name, owner, member):
    value = getattr(owner, member, None)
    called = inspect.isfunction(value) or inspect.ismethod(value)
    return f"{name}.{member}{_signature(value) if called else ''}"


def _things_of(part):
    if part == "built-in-agents":
        return {name: load_agent(name) for name in AGENTS}
    module = importlib.import_module(part)
    return {name: getattr(module, name) for name in sorted(module.__all__)}


def lines_of(part):
    if part == "command-line":
        return _command_lines()
    lines = []
    for name, thing in _things_of(part).items():
        if part == "built-in-agents":
            lines += [_member_line(name, thing, m) for m in AGENT_MEMBERS if hasattr(thing, m)]
        elif inspect.isclass(thing):
            lines += _class_lines(name, thing)
        else:
            lines.append(name + (_signature(thing) if inspect.isfunction(thing) else ""))
    return lines


def _command_lines():
    lines = []
    for name, command in sorted(typer.main.get_command(cli._app()).commands.items()):
        for parameter in command.params:
            spelled = "/".join(parameter.opts + parameter.secondary_opts)
            if parameter.param_type_name == "argument":
                spelled = spelled.upper()
            default = "required" if parameter.required else f"= {parameter.default}"
            lines.append(f"{name} {spelled}{'...' * parameter.multiple} {default}")
    return lines


def broken(part, stored):
    """The stored lines on which a program could no longer rely."""
    today = set(lines_of(part))
    changed = [line for line in stored if line not in today]
    if part == "command-line":
        flags = {line.rpartition(" = ")[0] for line in today}
        return [line for line in changed if line.removesuffix(" required") not in flags]
    things = _things_of(part)
    return [line for line in changed if not _still_holds(line, things)]


def _still_holds(line, things):
    """A class may gain bases, a member may move to one, and a signature may grow."""
    found = re.fullmatch(r"(class )?(\w+)(?:\.(\w+))?(\(.*\))?", line)
    if found is None or found[2] not in things:
        return False
    is_class, name, member, brackets = found.groups()
    thing = things[name]
    if is_class:
        return set(re.findall(r"\w+", brackets)) <= {base.__name__ for base in thing.__mro__}
    if member and not hasattr(thing, member):
        return False
    thing = getattr(thing, member) if member else thing
    called = thing.__init__ if inspect.isclass(thing) else thing
    return not brackets or (callable(called) and takes_every_call(brackets, _signature(called)))


def takes_every_call(old, new):
    """Whether each call that the old signature takes means the same to the new one."""
    old, new = _parse(old), _parse(new)
    places, new_places = ([*one.posonlyargs, *one.args] for one in (old, new))
    if len(new_places) < len(places) or len(new.posonlyargs) > len(old.posonlyargs):
        return False
    if (old.kwarg and not new.kwarg) or (
        old.vararg and (not new.vararg or new_places[len(places) :])
    ):
        return False
    for place, new_place in zip(places, new_places, strict=False):
        if place in old.posonlyargs:
            place.arg = new_place.arg  # no caller could name it
        if place.arg != new_place.arg:
            return False
    before, now = _defaults(old), _defaults(new)
    kept = all(name in now and default in (None, now[name]) for name, default in before.items())
    return kept and all(now[name] is not None for name in now.keys() - before.keys())


def _parse(signature):
    quoted = re.sub(r"<[^<>]*>", lambda shown: repr(shown[0]), signature)  # as an enum prints
    return ast.parse(f"def function{quoted}: pass").body[0].args


def _defaults(arguments):
    """Each parameter's default as text, or None if it is required."""
    places = [*arguments.posonlyargs, *arguments.args]
    required = [None] * (len(places) - len(arguments.defaults))
    defaults = [*required, *arguments.defaults, *arguments.kw_defaults]
    pairs = zip([*places, *arguments.kwonlyargs], defaults, strict=True)
    return {parameter.arg: default and ast.unparse(default) for parameter, default in pairs}
