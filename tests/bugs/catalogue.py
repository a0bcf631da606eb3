"""Published bugs of real operators, each as a small controller in a buggy and a fixed form.

Importing a module of this folder adds its bugs to `BUGS`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from wakeline import Controller


@dataclass(frozen=True)
class Bug:
    name: str
    found_by: str
    kind: str
    report: str
    """The link, as the list of Sieve or Acto has it."""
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
