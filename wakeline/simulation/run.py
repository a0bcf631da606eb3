"""One run of a scenario on a virtual clock, until it settles."""

import asyncio
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from wakeline.controller import Controller
from wakeline.replay.clock import VirtualLoop
from wakeline.simulation import restarts
from wakeline.simulation.drift import Drift
from wakeline.simulation.ending import Checkpoint, Ending, Evidence
from wakeline.simulation.faults import KINDS, Fault, Schedule
from wakeline.simulation.incident import Errors, Incident
from wakeline.simulation.manager import SimulatedManager
from wakeline.simulation.pacing import BRIEFLY, QUIET, Pacer
from wakeline.simulation.scenario import Step
from wakeline.simulation.tampering import Tampering
from wakeline.simulation.trace import Failure
from wakeline.simulation.user import User
from wakeline.simulation.workloads.control_loop import Workloads

_LAG_OUTLASTS_A_STEP_BY = 3
_LAST_DELAY = 60
"""An outage or a delay lasts until the next step. After the last step, it lasts this long."""
_SHIFT = 61.3
"""Of a repeated run. It changes the minute, the second and the fraction of any time."""
_SLIGHT_SHIFT = 1.3
"""For a run up to a time, whose steps must not move past a tick of its schedule."""
_STILL_BUSY = 2
_A_MOMENT = 0.01
_TO_COME_TO_REST = 30 * QUIET


class SimulationError(RuntimeError):
    """The simulation itself has failed, so the run says nothing of the controller."""


class TooLarge(Exception):
    """The run has more objects than it was allowed."""


@dataclass(frozen=True)
class Options:
    faults: tuple[Fault, ...] = ()
    until: float | None = None
    """The controllers' clock runs to this time, and then stands still."""
    luck: int = 0
    """Under another, all that is left to chance is different, and the steps come a little later."""
    is_scheduled: bool = False
    """An earlier run has shown that it never stops changing things on a timer."""
    max_objects: int | None = None
    hits: Set[int] = frozenset()
    """The probes in the author's code add to this."""
    looks_ahead: bool = False
    """Whether to check at the end that nothing falls due later without a timer."""
    incident: Incident = field(default_factory=Incident)


def simulate(
    steps: Sequence[Step], controllers: Sequence[Controller[Any]], options: Options | None = None
) -> Ending:
    errors: list[BaseException] = []

    async def run() -> Ending:
        task = asyncio.current_task()
        assert task is not None

        def abort(error: BaseException) -> None:
            errors.append(error)
            task.cancel()

        def on_stray_error(loop: object, context: dict[str, Any]) -> None:
            if "handle" in context:  # A task that nobody awaited is the controller's own affair.
                abort(context["exception"])

        loop.set_exception_handler(on_stray_error)
        return await _Simulation(loop, steps, controllers, options or Options(), abort).run()

    loop = VirtualLoop(steps[0].time)
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        try:
            ending = runner.run(run())
            if not errors:
                return ending
        except asyncio.CancelledError:
            if not errors:
                raise
    if isinstance(errors[0], TooLarge):
        raise errors[0]
    raise SimulationError("the simulation has failed: this is a bug in Wakeline") from errors[0]


class _Simulation:
    def __init__(
        self,
        loop: VirtualLoop,
        steps: Sequence[Step],
        controllers: Sequence[Controller[Any]],
        options: Options,
        abort: Callable[[BaseException], None],
    ) -> None:
        self._loop = loop
        self._steps = steps
        self._options = options
        self._schedule = Schedule(options.faults, options.hits)
        clusters = sorted({step.cluster for step in steps})
        self._manager = SimulatedManager(controllers, clusters, self._schedule, abort, options.luck)
        self._manager.calls.recorded_errors = Errors(options.incident)
        self._trace = self._manager.trace
        self._schedule.on_fault = self._note_fault
        self._workloads = {name: self._make_workloads(name) for name in clusters}
        self._pacer = Pacer(loop, self._manager, self._workloads.values(), options.is_scheduled)
        self._user = User(self._manager, self._workloads, controllers)
        self._steps_left = sum(step.action not in ("settle", "imply") for step in steps)
        self._was_behind = False
        self._last_step = steps[0]
        self._last_step_at = loop.time()
        self._tampering = Tampering(self._manager, controllers, self._schedule, steps)
        self._drift = Drift(self._manager, self._schedule, self._pacer)
        self._checkpoints: list[Checkpoint] = []
        self._first_fault_at: float | None = None
        self._mistakes: list[Failure] = []

    async def run(self) -> Ending:
        if self._options.until is not None:
            self._manager.stopped_at = self._options.until
        self._manager.start_worker()
        try:
            await self._take_steps()
            return await self._end(is_at_rest=await self._finish())
        finally:
            self._manager.stop_worker()

    async def _take_steps(self) -> None:
        delay = self._options.luck * (_SHIFT if self._options.until is None else _SLIGHT_SHIFT)
        for step in self._steps:
            if step.action == "settle":
                await self._pacer.settle()
            elif step.action == "imply":
                self._user.imply_namespace(self._manager.clusters[step.cluster], step.place.name)
            else:
                await self._pacer.pass_time(until=step.time + delay)
                await self._take(step)
            delay = max(delay, self._loop.time() - step.time)

    async def _take(self, step: Step) -> None:
        manager = self._manager
        await manager.log.bring_back_stale()
        if self._schedule.step:
            await self._tamper(self._last_step)
            self._was_behind |= manager.is_behind or self._is_busy()
        self._schedule.step = self._trace.step = self._schedule.step + 1
        self._steps_left -= 1
        what = f"the {step.action} of {'/'.join(filter(None, step.place[1:]))}"
        faults = self._schedule.strike("step", lambda: what, step.action, KINDS["step"])
        if "lose-store" in faults:
            manager.lose_store()
        if "lose-log" in faults:
            manager.lose_log()
        if step.action == "delete" and not self._options.faults:
            failures = self._trace.failures.values()
            here = (x for x in failures if (x.key.namespace, x.key.name) == step.place[1:])
            self._mistakes += (each for each in here if not (each.is_deliberate or each.is_pending))
        manager.reconciles.clear()
        overdue, was_lagging = list(manager.log.withheld), manager.log.is_lagging
        self._last_step = step
        self._last_step_at = manager.now()
        self._checkpoints.append(self._checkpoint())
        self._drift.note_step(step)
        await self._user.take(step)
        self._trace.timeliness.note_outside_change()
        self._trace.touch()
        manager.start_worker()
        manager.log.catch_up(overdue)
        if was_lagging:
            self._loop.call_later(_LAG_OUTLASTS_A_STEP_BY, manager.log.catch_up)

    def _checkpoint(self) -> Checkpoint:
        worlds = [each.world for each in self._workloads.values()]
        is_hindered = any(each.stuck or each.failing for each in worlds)
        failures = list(self._trace.failures.values())
        return Checkpoint(self._objects(), failures, is_hindered, self._is_busy())

    def _is_busy(self) -> bool:
        is_backing_off = self._first_fault_at is not None and bool(self._trace.failures)
        return is_backing_off or self._loop.time() < self._pacer.last_activity + _STILL_BUSY

    async def _finish(self) -> bool:
        """Returns whether it has come to rest."""
        manager, until = self._manager, self._options.until
        await asyncio.sleep(BRIEFLY)
        await manager.log.bring_back_stale()
        if until is None:
            await self._pacer.pass_time()
        else:
            await self._pacer.live_until(until)
        if self._pacer.is_scheduled or until is not None:
            manager.stop_clock()
            await self._pacer.rest(_TO_COME_TO_REST)
        await self._tamper(None)
        if not manager.is_behind:
            await self._drift.offer()
        self._schedule.is_over = True
        if manager.is_behind:
            manager.catch_up()
            self._trace.touch()
        return await self._pacer.rest(3 * QUIET)

    async def _end(self, *, is_at_rest: bool) -> Ending:
        manager, known = self._manager, len(self._manager.log.records)
        objects, evidence = self._objects(), self._evidence()
        problems = [*self._user.refusals, *(f"it breaks the worker: {x}" for x in manager.gaps)]
        if not self._options.faults:
            problems += self._steps_that_named_nothing()
        if is_at_rest and not (manager.runaway or problems):
            # A timer that is due this very moment is no change that the controller has missed.
            dues = (due - _A_MOMENT for due, _ in manager.timers.values())
            manager.stopped_at = min([manager.now(), *(x for x in dues if x > manager.now() - 1)])
            self._trace.counters_count = False
            earlier = dict(self._trace.conduct.last)
            problem, restless = await restarts.check(manager, self._pacer)
            at_rest = {k: v for k, v in self._trace.conduct.last.items() if v is not earlier.get(k)}
            evidence = replace(evidence, restless=restless, at_rest=at_rest)
            is_timeless = not (
                manager.timers or restless or evidence.failures or self._options.faults
            )
            if self._options.looks_ahead and is_timeless and self._options.until is None:
                problem = problem or await restarts.check_much_later(manager, self._loop)
            problems += filter(None, [problem])
        if manager.runaway:
            how = f"{manager.runaway} is reconciled without end, as in a write loop"
            problems = [f"it never settles: {how}"]
        elif not is_at_rest:
            problems.append("it never settles: something changes again and again")
        scrub = self._trace.redactor.scrub
        return Ending(
            objects,
            sorted(item for held in evidence.holdings.values() for item in held.things()),
            manager.fakes.by_service,
            manager.log.records if problems else manager.log.records[:known],
            scrub(list(dict.fromkeys(problems))),
            scrub(list(self._warnings())),
            self._schedule,
            evidence,
        )

    def _steps_that_named_nothing(self) -> Iterator[str]:
        unfailed = (place for each in self._workloads.values() for place in sorted(each.never_seen))
        for verb, places in (("deleted", self._user.never_seen), ("made to fail", unfailed)):
            for place in places:
                name = "/".join(filter(None, place[1:]))
                yield f"a step names nothing: {place.resource} {name} never existed to be {verb}"

    def _warnings(self) -> Iterator[str]:
        for cluster in self._manager.clusters.values():
            yield from sorted(cluster.admission.warnings)
        yield from (f"{part}: {why}" for part, why in self._manager.health.warnings.items())

    def _objects(self) -> dict[tuple[str, str, str, str], Any]:
        return {
            (name, place.resource, place.namespace, place.name): document
            for name, cluster in self._manager.clusters.items()
            for place, document in sorted(cluster.storage.objects.items())
            if (name, place) not in self._user.implied
        }

    def _evidence(self) -> Evidence:
        worlds = [each.world for each in self._workloads.values()]
        clusters = self._manager.clusters.values()
        return Evidence(
            trace=self._trace,
            holdings=self._trace.holdings(),
            stubbed_effects=self._manager.fakes.stubbed_effects,
            marks=list(self._trace.marks),
            failures=[*self._mistakes, *self._trace.lasting_failures(QUIET - BRIEFLY)],
            refusals=self._user.refusals,
            generated_names={k: v for x in worlds for k, v in x.storage.generated_names.items()},
            made_by_workloads={uid for each in worlds for uid in each.made},
            sets_pull_policy="imagePullPolicy" in str(self._manager.calls.sent),
            stuck_pods=[f"Pod {x.name}: {why}" for each in worlds for x, why in each.stuck.items()],
            outdated=[*dict.fromkeys(x for each in worlds for x in each.outdated())],
            on_schedule=self._pacer.on_schedule,
            restless={},
            is_scheduled=self._pacer.is_scheduled,
            unchecked={x for each in clusters for x in each.admission.unchecked},
            checkpoints=[*self._checkpoints, self._checkpoint()],
            at_rest={},
            impatient={
                key for (_, key), (_, wait) in self._manager.timers.items() if wait <= BRIEFLY
            },
            premature=list(self._trace.timeliness.premature),
            late=dict(self._trace.timeliness.late),
            sent={place: body for (_, place), body in self._manager.calls.sent.items()},
            annotated=self._tampering.annotated,
            is_drift_noticed=self._drift.is_noticed,
            was_behind=self._was_behind,
            saw_another_order=self._manager.log.has_reordered,
            last_step_at=self._last_step_at,
            first_fault_at=self._first_fault_at,
        )

    async def _tamper(self, after: Step | None) -> None:
        if not self._manager.is_behind and await self._tampering.tamper(after):
            self._trace.timeliness.note_outside_change()
            await self._pacer.settle()

    def _note_fault(self) -> None:
        self._trace.touch()
        self._trace.timeliness.note_fault()
        self._first_fault_at = self._first_fault_at or self._manager.now()
        if not self._steps_left:
            self._loop.call_later(_LAST_DELAY, self._manager.catch_up)

    def _make_workloads(self, cluster: str) -> Workloads:
        storage, limit = self._manager.clusters[cluster].storage, self._options.max_objects

        def enforce_limit(*change: object) -> None:
            if limit is not None and len(storage.objects) > limit:
                raise TooLarge

        storage.listeners.append(enforce_limit)
        steps = (each for each in self._steps if each.cluster == cluster)
        return Workloads(storage, scripted={x.place for x in steps if x.body.get("status")})
