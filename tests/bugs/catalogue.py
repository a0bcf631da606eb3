"""Published bugs of real operators, each as a small controller in a buggy and a fixed form.

Importing a module of this folder adds its bugs to `BUGS`.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from wakeline import Controller, testing

_MODULES = (
    *("intermediate_state", "stale_state", "unobserved_state", "indirect"),
    *("ignored_edits", "leftovers", "idle_fields", "crashes", "recovery"),
)


@dataclass(frozen=True)
class Bug:
    name: str
    found_by: str
    kind: str
    report: str
    """The link that the list of Sieve or Acto gives."""
    summary: str
    manifest: dict
    """As a user would first apply it. With this alone, all is well in both forms."""
    make: Callable[[bool], Controller]
    """`make(fixed)`"""


BUGS: list[Bug] = []


def bug(name, found_by, kind, report, manifest):
    """Register `def (fixed)`. The first line of its docstring is the summary."""

    def register(make):
        summary = make.__doc__.splitlines()[0]
        BUGS.append(Bug(name, found_by, kind, report, summary, manifest, make))
        return make

    return register


def load():
    """Every bug, by module."""
    for module in _MODULES:
        import_module(f"tests.bugs.{module}")
    return sorted(BUGS, key=lambda each: _MODULES.index(each.make.__module__.rpartition(".")[2]))


def explored(bug, *, fixed, **options):
    """The outcome, and what `explore` said. It is given no invariant."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            testing.explore([bug.manifest], bug.make(fixed), **options)
        except AssertionError as error:
            return "found", str(error)
    said = "\n".join(str(each.message) for each in caught)
    return "a warning" if "changes nothing" in said else "nothing", said
