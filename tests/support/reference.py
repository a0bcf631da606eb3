"""All that is public. `make reference` writes the commands' part to docs/reference/commands.md."""

import dataclasses
import importlib
import inspect
import re

import click
import pydantic

from wakeline import kinds
from wakeline.cli.main import main

MODULES = [
    "wakeline",
    "wakeline.kinds",
    "wakeline.runtime",
    "wakeline.testing",
    "wakeline.testing.drivers",
    "wakeline.drivers.protocol",
    "wakeline.drivers.abilities",
    "wakeline.controllers.vm",
    "wakeline.controllers.at",
]
# These classes have further members, which are the runtime's own.
MEMBERS = {
    "Controller": [
        "name",
        "reconcile",
        "finalize",
        "on_error",
        "watches",
        "periodic",
        "using",
        "filter_updates",
        "default",
        "validate",
        "validate_deletion",
        "takes_over",
        "takes_requests",
        "stamp",
        "serves",
        "depends_on_history",
        "leaves_behind",
        "depends_on_neighbours",
        "ignores",
    ],
    "Ending": ["get", "all", "objects", "inventory", "fakes", "records", "failures"],
    "Hosts": ["in_memory", "inventory"],
    "DriverContract": ["image", "missing_image"],
    "Stack": ["run", "apply", "get", "wait_for", "delete", "kubeconfig", "nats", "namespace"],
}
NOT_CONSTRUCTED = {"Context", "Ending", "Stack", "Driver", "DriverContract", "Hosts"}
NOT_CONSTRUCTED |= {"FetchesImages", "HasConsole", "Migrates", "Probes", "ResizesLive"}
NOT_CONSTRUCTED |= {"TakesSnapshots", "Changed", "WebhookContext", "WorkerContext"}

HEAD = """# Commands

`wakeline COMMAND --help` prints the same text as this page. These commands and options are public,
as are the [Python API](python.md), the [metrics and probes](monitoring.md) and the annotation
`wakeline/paused`. If a release changes one, its changelog says what to do.

Every option can also be set in the environment. These two lines do the same:

```sh
wakeline run --nats embedded --log-format json
WAKELINE_NATS=embedded WAKELINE_LOG_FORMAT=json wakeline run
```

A command exits 0 on success, 1 on a failure or when it finds a difference, and 2 on a usage error.
"""


def commands(group=main, path=()):
    for name, command in sorted(group.commands.items()):
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join([*path, name]), command


def parameters(function):
    signature = inspect.signature(function)
    kept = [
        each.replace(
            annotation=each.empty, default=each.empty if each.default is each.empty else ...
        )
        for each in signature.parameters.values()
        if (each.name not in ("self", "cls") and not each.name.startswith("other"))
        or each.name == "other"
    ]
    return str(inspect.Signature(kept)).replace("=Ellipsis", "=")


def members(name, thing):
    fields = []
    if issubclass(thing, pydantic.BaseModel):
        fields = [
            each for each in thing.model_fields if each in vars(thing).get("__annotations__", ())
        ]
    own = [each for each in vars(thing) if not each.startswith(("_", "model_"))]
    if dataclasses.is_dataclass(thing):
        own = [each for each in own if each not in {f.name for f in dataclasses.fields(thing)}]
    for member in MEMBERS.get(name, [*fields, *own]):
        value = getattr(thing, member, None)
        yield member + (parameters(value) if inspect.isroutine(value) else "")


def entries(name, thing):
    """How it is called, then each of its members."""
    if not inspect.isclass(thing):
        return [name + (parameters(thing) if inspect.isfunction(thing) else "")]
    call = ""
    if name == "Resource":
        call = parameters(thing.__init_subclass__)
    elif name not in NOT_CONSTRUCTED and "__init__" in vars(thing):
        call = parameters(thing.__init__)
    return [name + call, *members(name, thing)]


def python():
    for module in map(importlib.import_module, MODULES):
        yield module.__name__, [entries(each, getattr(module, each)) for each in module.__all__]
    from wakeline.testing.stack import Stack

    yield "pytest", [["wakeline_stack", *members("Stack", Stack)]]


def with_arguments(entry):
    """A line for each argument, so that a new one changes no old line."""
    name, _, listed = entry.removesuffix(")").partition("(")
    yield name
    by_keyword = False
    for place, argument in enumerate(filter(None, listed.split(", ")), start=1):
        if argument != "*":
            yield f"{name}: {argument}" + ("" if by_keyword else f" in place {place}")
        by_keyword |= argument.startswith("*")


def names():
    found = set()
    for name, command in commands():
        found.add(f"wakeline {name}")
        options = (each for each in command.params if isinstance(each, click.Option))
        found |= {f"wakeline {name} {flag}" for each in options for flag in each.opts}
    found |= {f"wakeline.kinds.{name}" for name in kinds._HOMES}
    for module, things in python():
        for head, *rest in things:
            owner = f"{module}.{head.partition('(')[0]}"
            for entry in (f"{module}.{head}", *(f"{owner}.{member}" for member in rest)):
                found |= set(with_arguments(entry))
    return found


def page():
    lines = [HEAD]
    for name, command in commands():
        context = click.Context(command)
        usage = " ".join(["wakeline", name, *command.collect_usage_pieces(context)])
        lines += [f"## {name}\n", f"```text\n{usage}\n```\n"]
        lines.append(as_markdown(inspect.cleandoc(command.help)) + "\n")
        options = (each for each in command.params if isinstance(each, click.Option))
        if records := list(filter(None, (each.get_help_record(context) for each in options))):
            lines += ["| option | meaning |", "|---|---|"]
            lines += [row(f"`{flags}`", as_markdown(" ".join(x.split()))) for flags, x in records]
            lines.append("")
    return "\n".join(lines)


def as_markdown(text):
    return re.sub(r"[<*$]", r"\\\g<0>", text)


def row(*cells):
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(page(), end="")
