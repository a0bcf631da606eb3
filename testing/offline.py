"""Replay, simulation and exploration as assertions."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from wakeline._internal.documents import Json, clone
from wakeline.controller import Controller
from wakeline.replay import replayer
from wakeline.replay.replayer import Finding, Judgement
from wakeline.simulation import explorer, scenario
from wakeline.simulation.explorer import Invariant
from wakeline.simulation.faults import parse
from wakeline.simulation.run import Ending

T = TypeVar("T")

_SHOWN = 5


@dataclass(frozen=True)
class _Deletion:
    manifest: Json


Scenario = str | os.PathLike[str] | Iterable[Json | _Deletion]
"""A file as `wakeline replay --simulate` takes it, or manifests to apply one after the other."""


def deleted(manifest: Json) -> _Deletion:
    """The step of a scenario that deletes this object."""
    return _Deletion(manifest)


def replay(
    log: str | os.PathLike[str], *controllers: Controller[Any], allow_inconclusive: bool = False
) -> int:
    """Check that the controllers still do as the log says. Returns how many reconciles did."""
    shown: list[Finding] = []

    def note(finding: Finding) -> None:
        excused = allow_inconclusive and finding.judgement is Judgement.INCONCLUSIVE
        if len(shown) < _SHOWN and not excused:
            shown.append(finding)

    counts = _apart(lambda: replayer.replay(Path(log), _checked(controllers), note))
    if shown:
        lines = (line for finding in shown for line in finding.lines())
        raise AssertionError("\n".join([f"{log}: {replayer.summary(counts)}", *lines]))
    return counts[Judgement.SAME]


def simulate(
    steps: Scenario,
    *controllers: Controller[Any],
    faults: str = "",
    invariants: Sequence[Invariant] = (),
) -> Ending:
    """Run the scenario until it settles. `faults` are as `explore` names them."""
    taken = _steps(steps, controllers)
    ending, problems = _apart(
        lambda: explorer.try_once(taken, controllers, parse(faults), invariants)
    )
    if problems:
        raise AssertionError("\n".join([*ending.schedule.suffered, *problems, "", str(ending)]))
    return ending


def explore(
    steps: Scenario,
    *controllers: Controller[Any],
    invariants: Sequence[Invariant] = (),
    max_runs: int = explorer.MAX_RUNS,
) -> int:
    """Check that the scenario ends the same under faults. Returns how many runs were made."""
    taken = _steps(steps, controllers)
    found = _apart(lambda: explorer.explore(taken, controllers, invariants, max_runs))
    if found.problems:
        again = f"to see it again: simulate(..., faults={','.join(map(str, found.faults))!r})"
        story = [*found.ending.schedule.suffered, *found.problems, again, "", str(found.ending)]
        raise AssertionError("\n".join(story))
    return found.runs


def _steps(steps: Scenario, controllers: Sequence[Controller[Any]]) -> list[scenario.Step]:
    if isinstance(steps, str | os.PathLike):
        return scenario.from_file(Path(steps), _checked(controllers))
    objects = (
        (clone(each.manifest), True) if isinstance(each, _Deletion) else (clone(each), False)
        for each in steps
    )
    return scenario.from_objects(objects, _checked(controllers))


def _checked(controllers: Sequence[Controller[Any]]) -> Sequence[Controller[Any]]:
    if not controllers:
        raise TypeError("name at least one controller after the log or the scenario")
    for controller in controllers:
        controller.check_wiring()
    return controllers


def _apart(work: Callable[[], T]) -> T:
    """On another thread: the work has its own event loop, and the test may be running one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()
