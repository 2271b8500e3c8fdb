"""The public interface as text: names, signatures, commands and flags."""

import dataclasses
import enum
import importlib
import inspect

import typer.main

from solitaire_agents import cli

#: Each public module, with what must be installed to import it.
MODULES = {
    "solitaire_env": "numpy",
    "solitaire_env.wrappers": "numpy",
    "solitaire_env.widget": "anywidget",
    "solitaire_agents": "numpy",
    "solitaire_agents.sb3": "sb3_contrib",
}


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
    for member in sorted(member for member in members if not member.startswith("_")):
        value = getattr(cls, member, None)
        called = inspect.isfunction(value) or inspect.ismethod(value)
        lines.append(f"{name}.{member}{_signature(value) if called else ''}")
    return lines


def of_module(module_name):
    module, lines = importlib.import_module(module_name), []
    for name in sorted(module.__all__):
        value = getattr(module, name)
        lines += _class_lines(name, value) if inspect.isclass(value) else [name + _signature(value)]
    return "\n".join(lines) + "\n"


def of_command_line():
    lines = []
    for name, command in sorted(typer.main.get_command(cli._app()).commands.items()):
        for parameter in command.params:
            spelled = "/".join(parameter.opts + parameter.secondary_opts)
            if parameter.param_type_name == "argument":
                spelled = spelled.upper()
            default = "required" if parameter.required else f"= {parameter.default}"
            lines.append(f"{name} {spelled}{'...' * parameter.multiple} {default}")
    return "\n".join(lines) + "\n"
