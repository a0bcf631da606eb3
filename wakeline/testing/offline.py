"""Replay, simulation and exploration as assertions."""

import os
import warnings
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from wakeline._internal.objects.documents import Json, clone
from wakeline._internal.serving.wiring import check_wiring
from wakeline.controller import Controller
from wakeline.replay import replayer
from wakeline.replay.replayer import Finding, Judgement
from wakeline.resource import Resource
from wakeline.simulation import scenario
from wakeline.simulation.ending import Ending
from wakeline.simulation.faults import parse
from wakeline.simulation.incident import Incident
from wakeline.simulation.manifests import SETTLE, Entry
from wakeline.simulation.search import explorer, given, progress, report
from wakeline.simulation.search.invariants import Invariant
from wakeline.simulation.search.question import Question

_SHOWN = 5

Scenario = str | os.PathLike[str] | Iterable[Json | Entry]
"""A file as `wakeline replay --simulate` takes it, or manifests to apply one after the other."""
Until = datetime | timedelta | float | str
"""A time, or how long after the first step: seconds, a `timedelta` or text such as `3h`."""


class SimulationWarning(UserWarning):
    """Something suspicious in a simulation, which may be intended and so fails no test."""


def deleted(manifest: Json) -> Entry:
    """A step of a scenario: delete this object."""
    return Entry(manifest, "delete")


def neighbour(manifest: Json) -> Entry:
    """A step of a scenario: create this object, which should make no difference to the others.

    With `strict=True`, they must end as they do without it.
    """
    return Entry(manifest, "neighbour")


def failing(
    workload: type[Resource] | Json, name: str = "", *, namespace: str = "default"
) -> Entry:
    """A step of a scenario: this workload, Pod or claim fails from now on.

    Pass its kind and name, or its manifest. It need not exist yet.
    """
    return Entry(_named(workload, name, namespace), "fail")


def recovered(
    workload: type[Resource] | Json, name: str = "", *, namespace: str = "default"
) -> Entry:
    """A step of a scenario: end what `failing` began. A Job that has failed stays failed."""
    return Entry(_named(workload, name, namespace), "recover")


def settled() -> Entry:
    """A step of a scenario: wait until nothing changes any more. Other steps are 10 s apart."""
    return SETTLE


def replay(
    log: str | os.PathLike[str], *controllers: Controller[Any], allow_inconclusive: bool = False
) -> int:
    """Check that the controllers still behave as an exported log recorded.

    It raises `AssertionError` if a reconcile differs, and otherwise returns how many it compared.
    With `allow_inconclusive`, a reconcile that cannot be compared is no failure.
    """
    shown: list[Finding] = []

    def note(finding: Finding) -> None:
        excused = allow_inconclusive and finding.judgement is Judgement.INCONCLUSIVE
        if len(shown) < _SHOWN and not excused:
            shown.append(finding)

    counts = replayer.replay(Path(log), _checked(controllers), note)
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
    allow_failure: bool = False,
) -> Ending:
    """Run a scenario against a simulated cluster until it settles, and return the result.

    :param steps: A list of manifests and other steps, or the path of a file that has them.
    :param faults: Faults to inject, as `explore` names them, such as `"crash-after:3"`.
    :param invariants: Functions that check the `Ending`, and raise or return `False`.
    :param until: How far the clock runs, such as `"3h"`. A controller with a schedule needs it.
    :param strict: Also fail if a reconcile keeps raising your own `ReconcileError`, and apply the
        checks of `explore`, such as the comparison with a fresh install.
    :param allow_failure: Accept a reconcile that keeps failing, whatever its error.
    """
    question = _question(steps, controllers, invariants, until)
    verdict = given.try_once(question, parse(faults), is_strict=strict, allow_failure=allow_failure)
    found = verdict.finding
    if found.problems:
        lines = [*found.ending.schedule.suffered, *report.problems(found)]
        lines += report.remarks(verdict.warnings, verdict.notes)
        raise AssertionError("\n".join([*lines, "", str(found.ending)]))
    _tell(verdict.warnings, verdict.notes)
    return found.ending


def explore(
    steps: Scenario,
    *controllers: Controller[Any],
    invariants: Sequence[Invariant] = (),
    max_runs: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    until: Until | None = None,
    derive: bool = True,
    allow_failure: bool = False,
) -> int:
    """Search for steps and faults that the controllers get wrong, and return the number of runs.

    It raises `AssertionError` with the smallest scenario that shows a bug. `steps`, `invariants`
    and `until` are as for `simulate`.

    :param max_runs: How many scenarios to run, with or without faults.
    :param seconds: How long to search. With neither limit, a search does a fixed amount of work,
        which is the same on any machine.
    :param seed: Another one gives another search.
    :param derive: Whether to generate more steps, if the scenario only creates objects.
    :param allow_failure: Accept that the scenario itself ends with a reconcile that keeps failing.
    """
    question = _question(steps, controllers, invariants, until)
    with progress.on_the_terminal() as show:
        result = explorer.explore(
            question,
            explorer.Budget(max_runs, seconds),
            seed=seed,
            derive=derive,
            allow_failure=allow_failure,
            progress=show,
        )
    if found := result.report:
        lines = [*found.lines, "", *report.remarks(result.warnings, result.notes)]
        raise AssertionError("\n".join([*lines, "A test to paste:", "", *found.test]))
    _tell(result.warnings, result.notes)
    return result.runs


def _question(
    steps: Scenario,
    controllers: Sequence[Controller[Any]],
    invariants: Sequence[Invariant],
    until: Until | None,
) -> Question:
    incident = Incident()
    if isinstance(steps, str | os.PathLike):
        taken, incident = scenario.from_file(Path(steps), _checked(controllers))
    elif isinstance(steps, dict):
        raise TypeError("a scenario is a list of steps: put the manifest in one")
    else:
        entries = (each if isinstance(each, Entry) else Entry(each) for each in steps)
        copies = (Entry(clone(each.manifest), each.intent) for each in entries)
        taken = scenario.from_entries(copies, _checked(controllers))
    end = None if until is None else scenario.end_of(taken, until)
    source = repr(os.fspath(steps)) if isinstance(steps, str | os.PathLike) else "scenario"
    return Question(taken, controllers, invariants, end, incident, source)


def _tell(suspicions: list[str], notes: list[str]) -> None:
    for warning in suspicions:
        warnings.warn(warning, SimulationWarning, stacklevel=3)
    for note in notes:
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
            raise TypeError(
                f"pass each Controller as its own argument, not a {type(controller).__name__}"
            )
        check_wiring(controller)
    return controllers
