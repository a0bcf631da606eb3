"""A result in words: what is wrong, the scenario and the fault, what happened, and a test."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pprint import pformat
from textwrap import indent
from typing import Any

from wakeline._internal.objects.documents import Json, changes
from wakeline._internal.secrets.redaction import (
    PLACEHOLDER,
    has_placeholder,
    redacted,
    with_plain_placeholders,
)
from wakeline.controller import Controller
from wakeline.replay import diffs, timeline
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import Fault
from wakeline.simulation.manifests import TYPES, Entry
from wakeline.simulation.search.judge import Finding
from wakeline.simulation.search.question import Question
from wakeline.simulation.search.samples import Name

_MOMENTS = 16
_IF_MEANT = "If that is meant, declare it: controller."
_WIDTH = 88
_LONGEST = 300


@dataclass(frozen=True)
class Report:
    """Plain data, since it goes from one process to another."""

    problems: list[str]
    remedy: str
    faults: tuple[Fault, ...]
    suffered: list[str]
    lines: list[str]
    test: list[str]
    entries: Sequence[Entry] | None
    """The smallest scenario, with its secrets. `None` if that is the author's own."""
    is_of_one_run: bool = True


def of(found: Finding, question: Question, scrub: Callable[[list[str]], list[str]]) -> Report:
    """`scrub` knows the secrets of the other runs. Shrinking may have left a copy of one alone."""
    return Report(
        found.problems,
        found.remedy,
        found.faults,
        scrub(found.ending.schedule.suffered),
        [_unnumbered(each) for each in scrub(_in_words(found))],
        scrub(_as_test(found, question)),
        found.entries if found.baseline.steps != question.steps else None,
    )


def of_unread(fields: list[str], question: Question) -> Report:
    """Each field is spelt with its kind."""
    problems = [
        "it ignores a field:",
        *(f"  no run reads {x}, and an edit of it changes nothing" for x in fields),
    ]
    remedy = f"ignores({fields[0].partition(' ')[2]!r})"
    imports, names = _imports(question)
    test = [*imports, f"    testing.explore({', '.join([question.source, *names])})"]
    return Report(
        problems, remedy, (), [], [*problems, _IF_MEANT + remedy], test, None, is_of_one_run=False
    )


def not_compared(by_chance: list[str], by_timers: list[str]) -> list[str]:
    notes = []
    if by_chance:
        notes.append(f"not compared, since it differs from run to run: {', '.join(by_chance)}")
    if by_timers:
        notes.append(
            f"not compared, since a timer keeps changing it: {', '.join(by_timers)}. "
            "To compare that too, run until a time"
        )
    return notes


def problems(found: Finding) -> list[str]:
    return [*found.problems, *[_IF_MEANT + found.remedy] * bool(found.remedy)]


def remarks(warnings: list[str], notes: list[str]) -> list[str]:
    return [*(f"warning: {each}" for each in warnings), *notes]


def _in_words(found: Finding) -> list[str]:
    lines = problems(found)
    if found.entries:
        steps = _steps(_without_secrets(found.entries, found.ending))
        lines += ["", "The smallest scenario that shows it:"]
        lines += (f"  {with_plain_placeholders(each)}" for each in steps)
    if suffered := found.ending.schedule.suffered:
        lines += ["", "The fault:", *(f"  {each}" for each in suffered)]
    else:
        lines += ["", "It takes no fault."]
    lines += ["", "What happened:", *(f"  {each}" for each in _story(found))]
    return found.ending.scrub(lines)


def _unnumbered(line: str) -> str:
    """Each record numbers its placeholders anew, so a number means something only within a line."""
    return line if ": expected" in line else PLACEHOLDER.sub("[redacted]", line)


def _imports(question: Question) -> tuple[list[str], list[str]]:
    """The lines of a test down to its `def`, and the controllers' names."""
    places = [_place_of(each) for each in question.controllers]
    lines = [f"from {module} import {name}" for module, name in places if module]
    for each in question.invariants:
        module, name = getattr(each, "__module__", ""), getattr(each, "__name__", "")
        if getattr(sys.modules.get(module), name, None) is each and module != "__main__":
            lines.append(f"from {module} import {name}")
    lines += ["from wakeline import testing", "", "", "def test_what_explore_found():"]
    return lines, [name for _, name in places]


def _as_test(found: Finding, question: Question) -> list[str]:
    source, (lines, controllers) = question.source, _imports(question)
    if found.entries:
        source, entries = "scenario", _without_secrets(found.entries, found.ending)
        listed = "".join(f"{_in_python(each)},\n" for each in entries)
        if has_placeholder(listed):
            lines.append("    # Replace each redacted value with one of your own.")
        lines += ["    scenario = [", *indent(listed, " " * 8).splitlines(), "    ]"]
    arguments = [source, *controllers]
    arguments.append(
        f"faults={','.join(map(str, found.faults))!r}" if found.faults else "strict=True"
    )
    if question.until is not None:
        arguments.append(f"until={spelt_time(question.until)!r}")
    if question.invariants:
        names = (getattr(each, "__name__", "invariant") for each in question.invariants)
        arguments.append(f"invariants=[{', '.join(names)}]")
    lines.append(f"    testing.simulate({', '.join(arguments)})")
    return found.ending.scrub(lines)


def spelt_time(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z")


def without_secrets(document: Json, ending: Ending) -> Json:
    return ending.scrub(redacted(document, ending.evidence.trace.sensitive.of_document(document)))


def _without_secrets(entries: Sequence[Entry], ending: Ending) -> list[Entry]:
    """One redactor serves them all, so that an edit of a secret is still an edit."""
    redactor, sensitive = ending.evidence.trace.redactor, ending.evidence.trace.sensitive
    return [
        Entry(ending.scrub(redactor.hide(manifest, sensitive.of_document(manifest))), intent)
        for manifest, intent in entries
    ]


def _steps(entries: Sequence[Entry]) -> Iterator[str]:
    known: dict[str, Json] = {}
    for number, (manifest, intent) in enumerate((x for x in entries if x.manifest), start=1):
        names = manifest["metadata"]
        place = "/".join(filter(None, Name.of(manifest)[1:]))
        name = f"{manifest['kind']} {place}"
        before = known.pop(name, None) if intent in ("apply", "delete") else None
        if intent not in ("apply", "neighbour"):
            yield f"{number}. {name} {'is deleted' if intent == 'delete' else f'{intent}s'}"
            continue
        known[name] = manifest
        if before:
            edits = "; ".join(diffs.line(*each) for each in changes(before, manifest))
            yield f"{number}. {name} is edited: {edits}"
        else:
            rest = {
                k: v for k, v in manifest.items() if k not in ("apiVersion", "kind", "metadata")
            }
            notes = {k: v for k, v in names.items() if k in ("labels", "annotations")}
            rest = ({"metadata": notes} if notes else {}) | rest
            how = "is created, as a neighbour" if intent == "neighbour" else "is created"
            yield f"{number}. {name} {how}" + (f": {diffs.show(rest, _LONGEST)}" if rest else "")


def _story(found: Finding) -> list[str]:
    """From just before the fault. Without one, from the last step."""
    moments, _ = timeline.moments(found.ending.scrub(found.ending.records), last=None)
    evidence = found.ending.evidence
    start = evidence.first_fault_at or evidence.last_step_at
    first = next((n for n, each in enumerate(moments) if each.time >= start - 1), len(moments))
    first = min(first, max(0, len(moments) - 2))
    shown = moments[first : first + _MOMENTS]
    lines = [f"({first} earlier entries)"] * bool(first)
    lines += (line for each in shown for line in each.lines(named=True))
    later = len(moments) - first - len(shown)
    return lines + [f"({later} later entries)"] * bool(later)


def _in_python(entry: Entry) -> str:
    if entry.intent == "settle":
        return "testing.settled()"
    manifest = pformat(entry.manifest, width=_WIDTH, sort_dicts=False)
    function = TYPES.get(entry.intent, "").lower()
    return f"testing.{function}({manifest})" if function else manifest


def _place_of(controller: Controller[Any]) -> tuple[str | None, str]:
    """The module and the name by which a test can import it, as far as can be told."""
    home = getattr(controller.reconciler, "__module__", "")
    for module in (home, home.rpartition(".")[0]):
        for name, value in vars(sys.modules.get(module, object)).items():
            if value is controller:
                return module, name
    return None, "controller"
