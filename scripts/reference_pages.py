"""The reference's pages on commands and classes, in Markdown. scripts/generate writes them.

They are made from the parsers' and docstrings' own text, never from formatted help, so that they depend on neither
the terminal nor Python's version.
"""

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import typer

import lingauss
from lingauss._bridge.fit_statistics import FitStatistics
from lingauss._estimators.latent import Diagnosis
from lingauss._estimators.rubin import Pooled
from lingauss._estimators.validation import Validation
from lingauss.cli._application import application
from lingauss.cli._help import EXAMPLES, JOBS
from lingauss.cli.flags.tables import reads_data

COMMANDS_HEAD = """# Commands

`lingauss COMMAND --help` prints the same, and `lingauss --version` the version.

- DATA is a [table](table-files.md) or a [Kaldi archive](formats.md#kaldis-archives). A row's key is its archive key, its
  `--key-column`, or its number from 0.
- `-o -` is standard output. Progress, warnings and errors go to standard error.
- The exit status is 0 for success, 1 for bad data and 2 for a wrong call."""

PYTHON_HEAD = """# Python

`help(lingauss.Verifier)` and the like print the same, with an example. The estimators follow scikit-learn's conventions,
so they also have `get_params`, `set_params` and, where they transform, `fit_transform` and `set_output`.

Bad input raises `ValueError`. A fit that runs out of steps returns its model with a `ConvergenceWarning`. Long calls
release the GIL, and Ctrl-C stops them. In shapes, n counts rows, d columns, q components and k clusters."""

#: Classes that calls return, though the package does not export them.
RESULTS = (Diagnosis, FitStatistics, Pooled, Validation)
#: Classes that share more members than this get a section for them. Fewer are quicker to read again.
FEW = 6


def _line(text: str) -> str:
    """On one line, and with nothing outside backticks that Markdown would take for a tag or for emphasis."""
    parts = " ".join(text.replace("``", "`").split()).split("`")
    parts[::2] = [re.sub(r"([<*])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    def row(cells: Iterable[str]) -> str:
        return "| " + " | ".join(_line(cell).replace("|", "\\|") for cell in cells) + " |"

    body = list(map(row, rows))
    return ["\n".join([row(headings), "|" + "---|" * len(headings), *body])] if body else []


def _link(heading: str) -> str:
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{heading}](#{anchor})"


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _value_of(parameter: Any) -> str:
    """What follows a flag, or stands for an argument."""
    if choices := getattr(parameter.type, "choices", None):
        return parameter.metavar or "|".join(str(getattr(choice, "value", choice)) for choice in choices)
    return parameter.metavar or parameter.name.upper()


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _flag_row(parameter: Any) -> tuple[str, str, str]:
    if _is_argument(parameter):
        return f"`{_value_of(parameter)}`", "", parameter.help or ""
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    default = getattr(parameter.default, "value", parameter.default)
    if isinstance(parameter.show_default, str):
        shown = parameter.show_default
    elif parameter.is_flag:
        shown = "on" * (default is True)
    else:
        shown = "required" if parameter.required else "" if default is None else str(default)
    return (
        f"`{names}`" if parameter.is_flag else f"`{names} {_value_of(parameter)}`",
        shown,
        parameter.help or "",
    )


def _leaves(words: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield words, command
    for name, child in getattr(command, "commands", {}).items():
        yield from _leaves(f"{words} {name}", child)


def commands() -> str:
    root: Any = typer.main.get_command(application())
    jobs = {
        job: [leaf for name in names for leaf in _leaves(name, root.commands[name])]
        for job, names in JOBS.items()
    }
    reading = set(inspect.signature(reads_data(lambda read_options: None)).parameters)
    headings, shared = ("Argument", "Default", "Meaning"), "Flags for reading data"
    links = ((job, ", ".join(_link(f"`{words}`") for words, _ in leaves)) for job, leaves in jobs.items())
    blocks = [COMMANDS_HEAD, *_table(("Job", "Commands"), links)]
    for words, command in (leaf for leaves in jobs.values() for leaf in leaves):
        shown = [parameter for parameter in command.params if not parameter.hidden]
        reads = reading <= {parameter.name for parameter in shown}
        own = [parameter for parameter in shown if not (reads and parameter.name in reading)]
        blocks += [f"## `{words}`", *map(_line, inspect.cleandoc(command.help).split("\n\n"))]
        blocks += [f"    lingauss {words} {EXAMPLES[words]}", *_table(headings, map(_flag_row, own))]
        blocks += [f"It also takes the {_link(shared.lower())}."] * reads
    of_reading = [parameter for parameter in root.commands["fill"].params if parameter.name in reading]
    return "\n\n".join([*blocks, f"## {shared}", *_table(headings, map(_flag_row, of_reading))]) + "\n"


def _sections(thing: Any) -> dict[str, str]:
    """Of a docstring in numpydoc's form. The text before the first heading is under ""."""
    parts = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(thing.__doc__ or ""), flags=re.MULTILINE)
    return dict(zip(["", *parts[1::2]], parts[::2], strict=True))


def _entries(section: str) -> list[tuple[str, str, str]]:
    """Each name of a section, with its values and its meaning."""
    return re.findall(r"^(\w[\w, ]*?)(?: : (.*))?$((?:\n +.*)*)", section, re.MULTILINE)


def _signature(function: Any) -> str:
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return str(inspect.Signature(parameters))


def _described(thing: Any) -> list[str]:
    sections = _sections(thing)
    blocks = [_line(paragraph) for paragraph in sections[""].split("\n\n") if paragraph.strip()]
    for heading in ("Parameter", "Attribute"):
        entries = _entries(sections.get(f"{heading}s", ""))
        blocks += _table((heading, "Values", "Meaning"), ((f"`{name}`", *rest) for name, *rest in entries))
    return blocks


def _call(name: str, function: Any) -> str:
    return textwrap.fill(name + _signature(function), 110, initial_indent=" " * 4, subsequent_indent=" " * 8)


def _members(cls: type) -> dict[str, Any]:
    """The methods and properties that lingauss defines, without the wrappers that scikit-learn puts on some."""
    found = {name: inspect.getattr_static(cls, name) for name in dir(cls) if not name.startswith("_")}
    plain = {
        name: getattr(member, "fget", getattr(member, "__func__", member)) for name, member in found.items()
    }
    functions = {name: inspect.unwrap(member) for name, member in plain.items() if inspect.isfunction(member)}
    return {name: member for name, member in functions.items() if member.__module__.startswith("lingauss")}


def _member_row(cls: type, name: str, member: Any) -> tuple[str, str]:
    is_property = isinstance(inspect.getattr_static(cls, name), property)
    sections = _sections(member)
    parameters = (f"`{names}`: {meaning}" for names, _, meaning in _entries(sections.get("Parameters", "")))
    return f"`{name}{'' if is_property else _signature(member)}`", " ".join([sections[""], *parameters])


def _fields(cls: type) -> list[tuple[str, str]]:
    """Of a named tuple or a data class. Fields that follow each other under one `#:` comment share it."""
    found = re.findall(r"((?:^    #: .*\n)+)((?:    [a-z]\w*: .*\n)+)", inspect.getsource(cls), re.MULTILINE)
    return [
        (
            ", ".join(f"`{name}`" for name in re.findall(r"^    (\w+):", names, re.MULTILINE)),
            comment.replace("#:", ""),
        )
        for comment, names in found
    ]


def python() -> str:
    modules = [lingauss, lingauss.metrics, lingauss.plots, lingauss.distributed]
    exported = {
        f"{module.__name__}.{name}".removeprefix("lingauss."): getattr(module, name)
        for module in modules
        for name in sorted(module.__all__, key=str.lower)
    }
    classes = {name: thing for name, thing in exported.items() if inspect.isclass(thing)}
    classes |= {cls.__name__: cls for cls in RESULTS}
    functions = {name: thing for name, thing in exported.items() if inspect.isfunction(thing)}

    owners: dict[tuple[str, Any], list[str]] = {}
    for name, cls in classes.items():
        for member in _members(cls).items():
            owners.setdefault(member, []).append(name)
    rows: dict[tuple[str, ...], list[tuple[str, str]]] = {}
    for member, names in owners.items():
        rows.setdefault(tuple(names), []).append(_member_row(classes[names[0]], *member))
    shared = {
        names: f"Members of {_listed(names)}" for names in rows if len(names) > 1 and len(rows[names]) > FEW
    }

    blocks = [PYTHON_HEAD]
    for kind, things in (("Classes", classes), ("Functions", functions)):
        blocks.append(f"{kind}: " + ", ".join(_link(f"`{name}`") for name in things) + ".")
    for name, cls in classes.items():
        constructor = [_call(name, cls)] if hasattr(cls, "get_params") else []
        blocks += [f"## `{name}`", *constructor, *_described(cls)]
        own = sorted(row for names in rows.keys() - shared if name in names for row in rows[names])
        blocks += _table(("Member", "Meaning"), [*_fields(cls), *own])
        blocks += [f"See also: {_link(heading)}." for names, heading in shared.items() if name in names]
    for names, heading in shared.items():
        blocks += [f"## {heading}", *_table(("Member", "Meaning"), rows[names])]
    for name, function in functions.items():
        blocks += [f"## `{name}`", _call(name, function), *_described(function)]
    return "\n\n".join(blocks) + "\n"
