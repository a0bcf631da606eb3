"""Replay, simulation and exploration as assertions."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

from wakeline._internal.documents import Json, clone
from wakeline.controller import Controller
from wakeline.replay import replayer
from wakeline.replay.replayer import Finding, Judgement
from wakeline.resource import Resource
from wakeline.simulation import scenario
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import parse
from wakeline.simulation.manifests import SETTLE, Entry
from wakeline.simulation.search import explorer, report
from wakeline.simulation.search.explorer import Question, Result
from wakeline.simulation.search.judge import Invariant

T = TypeVar("T")

_SHOWN = 5

Scenario = str | os.PathLike[str] | Iterable[Json | Entry]
"""A file as `wakeline replay --simulate` takes it, or manifests to apply one after the other."""
Until = datetime | timedelta | float | str
"""A time, or how long after the first step: seconds, a `timedelta` or text such as `3h`."""


class SimulationWarning(UserWarning):
    """Something that a simulation has noticed, and that may be meant."""


def deleted(manifest: Json) -> Entry:
    """The step of a scenario that deletes this object."""
    return Entry(manifest, "delete")


def failing(
    workload: type[Resource] | Json, name: str = "", *, namespace: str = "default"
) -> Entry:
    """The step from which a workload or a claim fails. Give its kind and name, or its manifest."""
    return Entry(_named(workload, name, namespace), "fail")


def recovered(
    workload: type[Resource] | Json, name: str = "", *, namespace: str = "default"
) -> Entry:
    """The step that ends what `failing` began. A Job that has failed stays so."""
    return Entry(_named(workload, name, namespace), "recover")


def settled() -> Entry:
    """The step that waits until nothing changes any more. Other steps come 10 s apart."""
    return SETTLE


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
    until: Until | None = None,
    strict: bool = False,
) -> Ending:
    """Run the scenario until it settles. `faults` are as `explore` names them.

    With `strict`, no reconcile may keep failing, and it must end like a fresh install.
    """
    question = _question(steps, controllers, invariants, until)
    result = _apart(lambda: explorer.try_once(question, parse(faults), is_strict=strict))
    found = result.finding
    if found.problems:
        lines = [*found.ending.schedule.suffered, *found.problems, *report.remarks(result)]
        raise AssertionError("\n".join([*lines, "", str(found.ending)]))
    _tell(result)
    return found.ending


def explore(
    steps: Scenario,
    *controllers: Controller[Any],
    invariants: Sequence[Invariant] = (),
    max_runs: int = explorer.MAX_RUNS,
    until: Until | None = None,
    derive: bool = True,
    allow_failure: bool = False,
) -> int:
    """Search for edits and faults that the controllers get wrong. Returns how many runs it made.

    Edits are derived if the scenario only creates objects, unless `derive` is off. With
    `allow_failure`, the scenario itself may end with a reconcile that keeps failing.
    """
    question = _question(steps, controllers, invariants, until)
    result = _apart(
        lambda: explorer.explore(question, max_runs, derive=derive, allow_failure=allow_failure)
    )
    if result.finding.problems:
        source = repr(os.fspath(steps)) if isinstance(steps, str | os.PathLike) else "scenario"
        lines = [*report.problem(result.finding), "", *report.remarks(result)]
        lines += ["A test to paste:", "", *report.as_test(result.finding, question, source)]
        raise AssertionError("\n".join(lines))
    _tell(result)
    return result.runs


def _question(
    steps: Scenario,
    controllers: Sequence[Controller[Any]],
    invariants: Sequence[Invariant],
    until: Until | None,
) -> Question:
    if isinstance(steps, str | os.PathLike):
        taken = scenario.from_file(Path(steps), _checked(controllers))
    elif isinstance(steps, dict):
        raise TypeError("a scenario is a list of steps: put the manifest in one")
    else:
        entries = (each if isinstance(each, Entry) else Entry(each) for each in steps)
        copies = (Entry(clone(each.manifest), each.intent) for each in entries)
        taken = scenario.from_entries(copies, _checked(controllers))
    end = None if until is None else scenario.end_of(taken, until)
    return Question(taken, controllers, invariants, end)


def _tell(result: Result) -> None:
    for warning in result.warnings:
        warnings.warn(warning, SimulationWarning, stacklevel=3)
    for note in result.notes:
        print(note)


def _named(workload: type[Resource] | Json, name: str, namespace: str) -> Json:
    if isinstance(workload, dict):
        return workload
    if not (hasattr(workload, "__kind__") and name):
        raise TypeError('give a kind from wakeline.kinds and a name, such as (Deployment, "web")')
    head = {"apiVersion": workload.__kind__.api_version, "kind": workload.__kind__.name}
    return head | {"metadata": {"name": name, "namespace": namespace}}


def _checked(controllers: Sequence[Controller[Any]]) -> Sequence[Controller[Any]]:
    if not controllers:
        raise TypeError("name at least one controller after the log or the scenario")
    for controller in controllers:
        if not isinstance(controller, Controller):
            raise TypeError(f"pass each Controller by itself, and no {type(controller).__name__}")
        controller.check_wiring()
    return controllers


def _apart(work: Callable[[], T]) -> T:
    """On another thread: the work has its own event loop, and the test may be running one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()
