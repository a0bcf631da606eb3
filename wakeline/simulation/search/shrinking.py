"""Making a finding smaller: fewer faults, objects, steps and edited fields. Each attempt is run."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from wakeline._internal.objects.documents import Json, merge_patch, patched
from wakeline.errors import SetupError
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import Fault
from wakeline.simulation.manifests import Entry
from wakeline.simulation.run import TooLarge
from wakeline.simulation.search import generated, rewriting
from wakeline.simulation.search.baselines import Baseline
from wakeline.simulation.search.judge import Finding, Judge
from wakeline.simulation.search.samples import Name, Samples, live, tidied

_MOST_ATTEMPTS = 120
_PLACES_FOR_A_FAULT = 4


def shrunk(judge: Judge, found: Finding, samples: Samples | None, given: Baseline) -> Finding:
    """`samples` are given if the scenario was generated from them."""
    if samples is None and " does not hold" in found.problems[0]:
        return found  # The invariant may have been written for the whole scenario.
    for alone in found.faults if len(found.faults) > 1 else ():
        if _is_same(single := judge.disturbed(found.baseline, (alone,)), found):
            found = replace(single, entries=found.entries)
            break
    if len({step.cluster for step in found.baseline.steps}) > 1:
        return found  # Manifests cannot say which cluster they are for.
    whole = found.entries or rewriting.as_entries(found.baseline.steps, judge.baselines.controllers)
    smallest = _again(judge, found, whole, samples, given)
    attempts = _MOST_ATTEMPTS
    while smallest and smallest.entries:
        found, smallest = smallest, None
        for entries in islice(_smaller(found, samples), attempts):
            attempts -= 1
            if smallest := _again(judge, found, entries, samples, given):
                break
    return found


def _smaller(found: Finding, samples: Samples | None) -> Iterator[Sequence[Entry]]:
    entries = list(found.entries or ())
    names = [Name.of(each.manifest) if each.manifest else None for each in entries]
    objects = [each for each in dict.fromkeys(names) if each]
    if len(objects) > 2:
        for name in objects:
            yield tidied([x for x, of in zip(entries, names, strict=True) if of in (name, None)])
    for name in reversed(objects) if len(objects) > 1 else ():
        yield tidied([x for x, of in zip(entries, names, strict=True) if of != name])
    for number, of in reversed(list(enumerate(names))):
        # Without its last manifest, "it does not recover" would shrink to "a bad value fails".
        if of and (found.faults or samples or of in names[number + 1 :]):
            yield tidied(entries[:number] + entries[number + 1 :])
    if samples:
        yield from _with_fewer_fields(entries, samples)


def _with_fewer_fields(entries: list[Entry], samples: Samples) -> Iterator[Sequence[Entry]]:
    """One field goes back to what it was before a step, there and in the steps after it."""
    for number, (manifest, intent) in enumerate(entries):
        if intent not in ("apply", "neighbour"):
            continue
        name = Name.of(manifest)
        before = live(entries[:number]).get(name) or live(samples.entries).get(name) or manifest
        for patch in _single_fields(merge_patch(manifest, before)):
            yield entries[:number] + [
                Entry(patched(each.manifest, patch), each.intent)
                if each.intent in ("apply", "neighbour") and Name.of(each.manifest) == name
                else each
                for each in entries[number:]
            ]


def _single_fields(patch: Json) -> Iterator[Json]:
    for name, value in patch.items():
        inner = _single_fields(value) if isinstance(value, dict) and value else [value]
        yield from ({name: each} for each in inner)


def _again(
    judge: Judge, found: Finding, entries: Sequence[Entry], samples: Samples | None, given: Baseline
) -> Finding | None:
    """The same finding in this scenario. A fault moves to the same call there."""
    with suppress(SetupError, TooLarge):
        if samples:
            plain = generated.judged(judge, entries, samples, given)
        else:
            baseline = judge.run(entries, found.baseline.options)
            plain = replace(
                judge.undisturbed(baseline, is_strict=not found.faults), entries=entries
            )
        if plain is None or not found.faults:
            return plain if plain and _is_same(plain, found) else None
        if plain.problems or plain.ending.evidence.failures or not plain.takes_faults:
            return None
        schedules = [found.faults]
        if len(found.faults) == 1 and plain.baseline.steps != found.baseline.steps:
            schedules = [(x,) for x in _alike(found.faults[0], found.baseline.ending, plain.ending)]
        for faults in schedules:
            attempt = judge.disturbed(plain.baseline, faults, is_generated=bool(samples))
            if _is_same(attempt, found):
                return replace(attempt, entries=entries)
    return None


def _alike(fault: Fault, here: Ending, there: Ending) -> list[Fault]:
    ours, theirs = (
        [x for x in y.schedule.occasions if fault.kind in x.kinds] for y in (here, there)
    )
    likeness = next((each.likeness for each in ours if each.number == fault.number), None)
    numbers = [each.number for each in theirs if each.likeness == likeness]
    return [Fault(fault.kind, number) for number in numbers[:_PLACES_FOR_A_FAULT]]


def _is_same(one: Finding, other: Finding) -> bool:
    """The same kind of problem, first seen in the same field or error."""
    gists = (
        [re.sub(r"\d+", "", line.partition(": expected")[0]) for line in each.problems[:2]]
        for each in (one, other)
    )
    return next(gists) == next(gists)
