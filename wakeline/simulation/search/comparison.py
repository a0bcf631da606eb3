"""How one run differs from another: in its end, and on its way there. No I/O."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from wakeline._internal.objects.documents import ABSENT, Json, changes
from wakeline._internal.secrets.declarations import SECRET_PATHS, Declarations
from wakeline._internal.secrets.redaction import Redactor
from wakeline.replay import diffs
from wakeline.simulation.drawn import SECRET
from wakeline.simulation.ending import Ending
from wakeline.simulation.search import views
from wakeline.simulation.search.views import SetAside, View
from wakeline.simulation.trace import Field, Mark

_SHORT_LIST = 80
_A_NAME = re.compile(r"\(generated name \d+\)")


class Difference(NamedTuple):
    field: Field
    line: str
    name: str
    """Of the object, as in `Secret default/a`, or of the thing in a fake."""
    expected: Any
    got: Any
    """Either may be `ABSENT`."""
    is_in_credentials: bool = False
    """An entry beside a generated secret. Such a Secret is often written once, and rightly."""

    @property
    def is_extra(self) -> bool:
        """A whole object, or a thing in a fake, that was not expected."""
        return self.expected is ABSENT and not self.field.path


def of_ends(
    expected: Ending, got: Ending, aside: SetAside, *, sees_pods: bool, spare_retained: bool
) -> list[Difference]:
    """With `spare_retained`, a claim that a StatefulSet left behind in one run alone is none."""
    drawn = views.drawn_in((expected, got), aside.unnamed)
    made_up = {
        service: held.made_up | got.evidence.holdings[service].made_up
        for service, held in expected.evidence.holdings.items()
    }
    ours, theirs = (views.of(each, aside, drawn, made_up, sees_pods) for each in (expected, got))
    spared: set[str] = set()
    if spare_retained:
        spared = ours.retained | theirs.retained
    elif got.evidence.was_behind:
        spared = ours.retained  # It may have missed the size that made them.
    found = _of_objects(ours, theirs, aside, spared, (expected, got))
    if not (expected.evidence.sets_pull_policy or got.evidence.sets_pull_policy):
        # The API server chooses one by the first image, and keeps it for the next.
        found = (each for each in found if not each.field.path.endswith(".imagePullPolicy"))
    # A service may number what it makes, and then the order of calls decides.
    first, second = (each.evidence.trace.conduct.chosen for each in (expected, got))
    found = (x for x in found if not (str(x.expected) in first and str(x.got) in second))
    # Pods that are not compared themselves are numbered in any order.
    found = (x for x in found if not all(_A_NAME.fullmatch(str(y)) for y in (x.expected, x.got)))
    return [*_of_fakes(ours, theirs, (expected, got)), *found]


def done_too_often(
    expected: Ending, got: Ending, aside: SetAside, *, may_repeat: bool
) -> list[str]:
    """With `may_repeat`, twice is as good as once: after a crash, that may be the only safe way."""
    services = expected.evidence.holdings  # Cleaning up after a fault takes other calls.
    usual, done = (
        Counter(mark.what for mark in marks_of(each, aside) if mark.subject not in services)
        for each in (expected, got)
    )
    return [
        f"{what}: expected {_times(usual[what])}, got {_times(count)}"
        for what, count in sorted(done.items())
        if count > usual[what] and not (may_repeat and usual[what])
    ]


def skipped(expected: Ending, got: Ending, aside: SetAside) -> list[str]:
    done = {(each.step, each.what) for each in marks_of(got, aside)}
    due = ((x.step, x.what) for x in marks_of(expected, aside) if not x.is_routine)
    return [
        f"skipped: after step {step} of the undisturbed run, {what}"
        for step, what in dict.fromkeys(due)
        if (step, what) not in done
    ]


def marks_of(ending: Ending, aside: SetAside) -> Iterator[Mark]:
    for mark in (each for each in ending.evidence.marks if not aside.covers(each.subject)):
        unnamed = f"some {mark.subject} is {mark.what.rpartition(' is ')[2]}"
        yield mark._replace(what=unnamed) if mark.subject in aside.unnamed else mark


def _times(count: int) -> str:
    return {0: "never", 1: "once", 2: "twice"}.get(count, f"{count} times")


def _of_fakes(expected: View, got: View, runs: tuple[Ending, Ending]) -> Iterator[Difference]:
    for service, things in got.things.items():
        have, wanted, field = Counter(things), Counter(expected.things[service]), Field(service, "")
        for thing in have - wanted:
            said = f"{'doubled' if wanted[thing] else 'leaked'}: {thing} (in {service})"
            yield Difference(field, said, thing, ABSENT, thing)
        for thing in wanted - have:
            yield Difference(field, f"missing: {thing} (in {service})", thing, thing, ABSENT)
        ours, theirs = expected.values[service], got.values[service]
        is_whole = runs[1].evidence.holdings[service].inventory is None
        for place in sorted(
            ours.keys() | theirs.keys() if is_whole else ours.keys() & theirs.keys()
        ):
            pair = [each.get(place, ABSENT) for each in (ours, theirs)]
            thing = "".join(place.partition("]")[:2])
            if pair[0] != pair[1] and have[thing] == wanted[thing]:
                shown = diffs.expected_and_got(*runs[0].scrub(runs[1].scrub(pair)))
                attribute = Field(service, place.partition("[")[0])
                yield Difference(attribute, f"{service}: {place}: {shown}", thing, *pair)


def _of_objects(
    expected: View, got: View, aside: SetAside, spared: set[str], runs: tuple[Ending, Ending]
) -> Iterator[Difference]:
    sensitive = runs[0].evidence.trace.sensitive
    for label in sorted(expected.objects.keys() | got.objects.keys()):
        ours, theirs = expected.objects.get(label), got.objects.get(label)
        kind = label.partition(" ")[0]
        if ours is None or theirs is None:
            if label not in spared:
                said = f"{'missing' if ours else 'left over'}: {label}"
                yield Difference(Field(kind, ""), said, label, ours or ABSENT, theirs or ABSENT)
            continue
        if ours == theirs:
            continue
        is_generated = kind == "Secret" and SECRET in str(ours.get("data"))
        for path, wanted, found in _fields(*_hidden(ours, theirs, sensitive)):
            if not aside.covers(kind, path):
                # Before a long value is cut short, which could leave half a secret.
                shown = runs[0].scrub(runs[1].scrub([wanted, found]))
                said = f"{label}: {path}: {diffs.expected_and_got(*shown)}"
                is_plain_entry = path.startswith("data.") and ABSENT not in (wanted, found)
                is_plain_entry &= SECRET not in f"{wanted}{found}"
                is_in_credentials = is_generated and is_plain_entry
                yield Difference(Field(kind, path), said, label, wanted, found, is_in_credentials)


def _fields(expected: Any, got: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """As `changes`. A map that one side lacks goes entry by entry, and a long list is abridged."""
    for below, ours, theirs in changes(expected, got, path):
        if all(each is ABSENT or isinstance(each, dict) for each in (ours, theirs)):
            yield from _fields(
                {} if ours is ABSENT else ours, {} if theirs is ABSENT else theirs, below
            )
        elif isinstance(ours, list) and isinstance(theirs, list):
            yield below, _abridged(ours, beside=theirs), _abridged(theirs, beside=ours)
        else:
            yield below, ours, theirs


def _abridged(items: list[Any], beside: list[Any]) -> list[Any]:
    own = [each for each in items if each not in beside]
    if len(str(items)) < _SHORT_LIST or own == items:
        return items
    return [*own, f"and {len(items) - len(own)} that both have"]


def _hidden(one: Json, other: Json, sensitive: Declarations) -> tuple[Json, Json]:
    """Equal secrets get equal placeholders, so a difference still shows."""
    paths, redactor = sensitive.of_document(one), Redactor()
    if paths != SECRET_PATHS:
        return redactor.hide(one, paths), redactor.hide(other, paths)

    def hide(text: str) -> Any:
        hidden = redactor.hide(text, ((),))
        return f"{hidden}, with a {SECRET}" if SECRET in text else hidden

    one, other = (
        each | {"data": {name: hide(text) for name, text in each.get("data", {}).items()}}
        for each in (one, other)
    )
    return one, other
