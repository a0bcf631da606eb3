"""Which fields no edit makes any difference to."""

from collections.abc import Mapping, Sequence
from typing import Any

from wakeline.controller import Controller
from wakeline.simulation.ending import Ending
from wakeline.simulation.manifests import SETTLE, Entry
from wakeline.simulation.search import intent
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.judge import Judge
from wakeline.simulation.search.samples import live


def has_effect(
    judge: Judge, before: Sequence[Entry], entries: Sequence[Entry], edited: Baseline
) -> bool | None:
    """Whether an edit of one object makes a difference: now, from the start, or at deletion.

    `before` is the scenario without it. `None` if it has only spelt out a default.
    """
    baselines, without = judge.baselines, judge.run(before, edited.options)
    specs = (
        [x.get("spec") for x in each.ending.objects.values() if x["kind"] != "Pod"]
        for each in (without, edited)
    )
    if next(specs) == next(specs):
        return None
    if _differ(baselines, without.ending, edited.ending):
        return True
    fresh, fresh_without = baselines.fresh(edited), baselines.fresh(without)
    if fresh and fresh_without and _differ(baselines, fresh_without.ending, fresh.ending):
        return True
    if not any(each.cleaner for each in baselines.controllers):
        return False
    changed = (each for name, each in live(entries).items() if live(before).get(name) != each)
    deletion = SETTLE, Entry(next(changed), "delete")
    endings = (judge.run([*each, *deletion], edited.options).ending for each in (before, entries))
    return _differ(baselines, *endings)


def found(has_effect: Mapping[str, bool], controllers: Sequence[Controller[Any]]) -> list[str]:
    """Of nested ones, the outermost."""
    ignored = tuple(f"{each.kind.name} {path}." for each in controllers for path in each.ignored)
    busy = [
        x
        for x, has in has_effect.items()
        if has or f"{x}.".startswith(ignored) or intent.is_for_people(x)
    ]
    idle = [x for x in has_effect if not any(f"{y}.".startswith(f"{x}.") for y in busy)]
    return [x for x in idle if not any(x.startswith(f"{other}.") for other in idle)]


def _differ(baselines: Baselines, without: Ending, edited: Ending) -> bool:
    """In anything beyond their manifests."""
    usual, done = ({mark.what for mark in each.evidence.marks} for each in (without, edited))
    if edited.evidence.failures or done - usual or _waits(without) != _waits(edited):
        return True
    if edited.evidence.trace.conduct.asked - without.evidence.trace.conduct.asked:
        return True
    kinds = {each.kind.name for each in baselines.controllers}
    return any(
        each.field.kind not in kinds or each.field.path.startswith(("status", "metadata"))
        for each in baselines.compare(without, edited, baselines.by_chance)
    )


def _waits(ending: Ending) -> set[int]:
    """What the last reconcile of each object has asked for, which an interval changes."""
    last = {x["uid"]: round(x["next"] or 0) for x in ending.records if x["record"] == "reconcile"}
    return set(last.values())
