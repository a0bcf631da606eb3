"""Making a finding smaller: fewer faults, fewer objects, fewer steps. Each attempt is run."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from wakeline.errors import SetupError
from wakeline.simulation import scenario
from wakeline.simulation.manifests import SETTLE, Entry
from wakeline.simulation.search import ordering, rewriting
from wakeline.simulation.search.judge import Finding, Judge

_MOST_ATTEMPTS = 60
_PLACES_FOR_A_FAULT = 4


def shrunk(judge: Judge, found: Finding) -> Finding:
    """What only an invariant finds stays as it is: that was written for the whole scenario."""
    for alone in found.faults if len(found.faults) > 1 else ():
        if _is_same(single := judge.disturbed(found.baseline, (alone,)), found):
            found = single
            break
    if len({step.cluster for step in found.baseline.steps}) > 1:
        return found  # Manifests cannot say which cluster they are for.
    whole = rewriting.as_entries(found.baseline.steps, judge.baselines.controllers)
    smallest = _again(judge, found, whole)
    attempts = _MOST_ATTEMPTS
    while smallest and smallest.entries:
        found, smallest = smallest, None
        for entries in islice(_smaller(found), attempts):
            attempts -= 1
            if smallest := _again(judge, found, entries):
                break
    return found


def _smaller(found: Finding) -> Iterator[list[Entry]]:
    entries = list(found.entries or ())
    names = [_name(each) for each in entries]
    objects = [each for each in dict.fromkeys(names) if each]
    if len(objects) > 2:
        for name in objects:
            yield _tidied([x for x, of in zip(entries, names, strict=True) if of in (name, None)])
    for name in objects if len(objects) > 1 else ():
        yield _tidied([x for x, of in zip(entries, names, strict=True) if of != name])
    for number, name in reversed(list(enumerate(names))):
        # Without its last manifest, "it does not recover" would shrink to "a bad value fails".
        if name and (found.faults or name in names[number + 1 :]):
            yield _tidied(entries[:number] + entries[number + 1 :])


def _again(judge: Judge, found: Finding, entries: Sequence[Entry]) -> Finding | None:
    """The same finding in this scenario. A fault moves to the same call there."""
    with suppress(SetupError):
        steps = scenario.from_entries(entries, judge.baselines.controllers)
        baseline = judge.baselines.of(steps, found.baseline.options)
        plain = judge.undisturbed(baseline, is_strict=not found.faults)
        if not found.faults:
            return replace(plain, entries=entries) if _is_same(plain, found) else None
        schedules = [found.faults]
        if len(found.faults) == 1 and steps != found.baseline.steps:
            likeness = dict(ordering.possible_in(found.baseline.ending)).get(found.faults[0])
            alike = (x for x, its in ordering.possible_in(baseline.ending) if its == likeness)
            schedules = [(each,) for each in islice(alike, _PLACES_FOR_A_FAULT)]
        for faults in () if plain.problems or baseline.ending.evidence.failures else schedules:
            if _is_same(attempt := judge.disturbed(baseline, faults), found):
                return replace(attempt, entries=entries)
    return None


def _is_same(one: Finding, other: Finding) -> bool:
    """The same kind of problem, first seen in the same field or error."""
    gists = ([line.partition(": expected")[0] for line in x.problems[:2]] for x in (one, other))
    return next(gists) == next(gists)


def _name(entry: Entry) -> Hashable:
    if entry.intent == "settle":
        return None
    names = entry.manifest["metadata"]
    return entry.manifest["kind"], names.get("namespace"), names["name"]


def _tidied(entries: list[Entry]) -> list[Entry]:
    """Without a wait that has nothing before it, or nothing after."""
    kept: list[Entry] = []
    for entry in entries:
        if entry != SETTLE or (kept and kept[-1] != SETTLE):
            kept.append(entry)
    return kept[:-1] if kept[-1:] == [SETTLE] else kept
