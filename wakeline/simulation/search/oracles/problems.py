"""What an oracle reports, and the declaration with which an author would accept it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from wakeline._internal.secrets.redaction import PLACEHOLDER
from wakeline.simulation.search.comparison import Difference
from wakeline.simulation.trace import Failure

_SHOWN = 10


class Problem(NamedTuple):
    headline: str
    details: list[str]
    remedy: str = ""

    def lines(self) -> list[str]:
        if not self.details:
            return [self.headline]
        more = [f"and {len(self.details) - _SHOWN} more"] * (len(self.details) > _SHOWN)
        return [f"{self.headline}:", *(f"  {each}" for each in self.details[:_SHOWN] + more)]


def of_differences(headline: str, found: list[Difference], remedy: str = "") -> list[Problem]:
    telling = [x for x in found if not x.field.path.endswith("lastTransitionTime")] or found
    return [Problem(headline, [each.line for each in telling], remedy)] if found else []


def of_failures(failures: Iterable[Failure]) -> list[Problem]:
    lines = [*dict.fromkeys(map(str, failures))]
    return [Problem("it keeps failing", lines)] if lines else []


def to_leave_behind(subject: str, name: str) -> str:
    return f"leaves_behind({subject}, named={name!r})"


def to_accept(found: list[Difference]) -> str:
    """The narrowest declaration for the first of them."""
    if not found:
        return ""
    subject, path = found[0].field
    path = re.sub(r"(\.conditions\.[^.]+)\..*", r"\1", path)
    if all(each.is_extra for each in found):
        return to_leave_behind(subject, re.sub(r"\([^()]+\)", "*", own_name(found[0])))
    return f"depends_on_history({subject}{f', {path!r}' if path else ''})"


def own_name(difference: Difference) -> str:
    """An object's, without its kind and namespace. A thing in a fake has no other."""
    if not difference.name.startswith(f"{difference.field.kind} "):
        return difference.name
    return difference.name.partition(" ")[2].rpartition("/")[2]


def for_any_object(remedy: str, names: Iterable[str]) -> str:
    """With a `*` in the place of the names of one scenario, and of what is hidden."""
    head, mark, pattern = remedy.partition("named=")
    for name in sorted(filter(None, names), key=len, reverse=True):
        pattern = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "*", pattern)
    return head + mark + PLACEHOLDER.sub("*", pattern)
