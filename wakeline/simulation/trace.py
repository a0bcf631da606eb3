"""What is noted during a run, so that it can be judged, and compared with another."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.objects.documents import Json, changes
from wakeline._internal.objects.identity import TASK, Key
from wakeline._internal.secrets.redaction import Redactor
from wakeline.controller import Controller, declarations_of
from wakeline.errors import ApiError, ReconcileError
from wakeline.events.envelope import Change
from wakeline.replay import sources
from wakeline.replay.rebuilt_errors import is_rebuilt
from wakeline.simulation import readings
from wakeline.simulation.apiserver.cluster import MemoryCluster
from wakeline.simulation.apiserver.storage import PODS, Place
from wakeline.simulation.conduct import Conduct
from wakeline.simulation.drawn import Drawn
from wakeline.simulation.fake_state import FakeState, Held
from wakeline.simulation.timeliness import Timeliness
from wakeline.simulation.workloads.world import DEPLOYMENTS, JOBS, REPLICA_SETS, workload_of
from wakeline_reconciler.execution.runner import Report
from wakeline_reconciler.scheduler import triggers
from wakeline_reconciler.scheduler.outcomes import Verdict

_PATIENT_POLLS = 20
_BOOKKEEPING = ("metadata.resourceVersion", "metadata.generation", "observedGeneration")
_MISTAKES = ("UndeclaredKind", "DeadlineExceeded")


Nature = Literal["time", "counter", "other"]
"""Of a change. A counter is a number in the status of a controller's own object."""


class Field(NamedTuple):
    kind: str
    path: str
    """Empty for the objects as a whole."""


class Mark(NamedTuple):
    """Something that happened on the way, which the end state may not show."""

    subject: str
    """The name of a kind or a service."""
    what: str
    step: int
    is_routine: bool = False
    """A timer caused it, so that it may fall on either side of a step."""


@dataclass(frozen=True)
class Failure:
    key: Key
    message: str
    source: str
    error: Exception
    time: float
    is_pending: bool = False
    """Since then a reconcile has said that success is not certain yet."""

    @property
    def is_deliberate(self) -> bool:
        """The controller said so itself, as it should of an input that it cannot act on."""
        is_expected = isinstance(self.error, ReconcileError) and not self.is_refusal
        reason = getattr(self.error, "reason", "")
        is_mistake = reason in _MISTAKES or (
            reason != "Invalid" and sources.is_a_complaint(self.error)
        )
        return is_expected and not is_mistake

    @property
    def is_a_crash(self) -> bool:
        """The controller's own code raised it, and did not mean to."""
        return not (self.is_deliberate or self.is_refusal or is_rebuilt(self.error))

    @property
    def is_refusal(self) -> bool:
        return isinstance(self.error, ApiError)

    def __str__(self) -> str:
        what = (
            f"the task {self.key.name}" if self.key.kind == TASK else f"{self.key.kind} {self.key}"
        )
        return f"{what}: {self.message}" + (f" ({self.source})" if self.source else "")


class Trace:
    def __init__(
        self,
        controllers: Sequence[Controller[Any]],
        fakes: Mapping[type, object],
        clock: Callable[[], float],
    ) -> None:
        self._controlled = {each.kind.path for each in controllers}
        self._fakes = fakes
        self.fake_states = {
            x.__name__: FakeState(fake, _declared(controllers, x)) for x, fake in fakes.items()
        }
        self.held_at_first = self.holdings()
        self._summaries = self._summarised()
        self._clock = clock
        self.conduct = Conduct()
        self.timeliness = Timeliness(lambda: clock() - self.last_change)
        self._gone: set[str] = set()
        self._polls = Counter[tuple[str, Key]]()
        self.sensitive = declarations_of(controllers)
        self.redactor = Redactor(shows_names=True)
        """It has met every sensitive value of the run."""
        self._public: dict[tuple[Place, int | None], list[Any]] = {}
        self.redactor.note_public(lambda: list(self._public.values()))
        self.step = 0
        self.last_change = clock()
        self.changed: dict[Field, Nature] | None = None
        """Unless it is `None`, it gets each field that changes."""
        self.counters_count = True
        """Whether a change of numbers in a controller's status keeps the run from being at rest."""
        self.drawn = Drawn(self.redactor)
        self.marks: list[Mark] = []
        self.failures: dict[tuple[str, Key], Failure] = {}
        """By controller and key, until a reconcile succeeds."""
        self.every_failure: list[Failure] = []
        self.crashes_until_an_edit: list[Failure] = []

    def holdings(self) -> dict[str, Held]:
        """What each fake holds, by the name of its service."""
        return {name: state.held() for name, state in self.fake_states.items()}

    def touch(self) -> None:
        self.last_change = self._clock()

    def note_event(
        self, cluster: MemoryCluster, change: Change, place: Place, now: Json, before: Json | None
    ) -> None:
        kind = cluster.resources[place.resource].__kind__
        hidden = self.redactor.hide(now, self.sensitive.of(kind))
        if place.resource in self._controlled:
            generation = now["metadata"].get("generation")
            self._public[place, generation] = [place.namespace, place.name, hidden.get("spec")]
            if before and before.get("spec") != now.get("spec"):
                key = Key.of_object(cluster.name, kind, now)
                lasting = (x for x in self.failures.values() if x.key == key and x.is_a_crash)
                self.crashes_until_an_edit += lasting
        if change is Change.UPDATE and before:
            self._note_update(kind.name, place, now, before)
            return
        self.touch()
        self._note_changed(Field(kind.name, ""))
        if change is Change.DELETE:
            key = Key.of_object(cluster.name, kind, now)
            self._gone.add(now["metadata"]["uid"])
            self.failures = {at: each for at, each in self.failures.items() if each.key != key}
            if place.resource not in self._controlled:
                self._note_deletion(key, place, now, cluster.storage.generated_names)

    def note_service_call(self, call: ServiceCall, result: Any, source: str) -> None:
        """Functions may share a fake, and fakes their state, so each is looked at."""
        for state in self.fake_states.values():
            state.note_call(call.operation.name, call.arguments, is_effect=call.effect)
        has_piled_up = any(state.has_piled_up for state in self.fake_states.values())
        self.conduct.note_service_call(call, result, source, has_piled_up)
        before, self._summaries = self._summaries, self._summarised()
        for service in (each for each in before if before[each] != self._summaries[each]):
            if call.effect:
                self.timeliness.note_work(service, f"calls {call.title}")
                self.touch()
                self._note_changed(Field(service, ""))

    def note_drift(self) -> None:
        self._summaries = self._summarised()
        self.conduct.has_a_new_answer = False

    def note_calls(self, record: Json) -> None:
        for call in requests_of(record):
            service = call["call"].partition(".")[0]
            took_effect = call["effect"] and ("result" in call or "landed" in call)
            if took_effect and service in self.fake_states:
                is_routine = record["trigger"] in triggers.BY_ITS_CLOCK
                self.marks.append(Mark(service, f"{call['call']} is called", self.step, is_routine))

    def note_outcome(self, controller: Controller[Any], report: Report) -> None:
        outcome = report.record["outcome"]
        if report.record["uid"] in self._gone:
            return
        self._note_waiting((controller.name, report.key), report.record)
        if report.error:
            source = sources.of_error(report.error)
            failure = Failure(report.key, outcome["error"], source, report.error, self._clock())
            self.failures[controller.name, report.key] = failure
            self.every_failure.append(failure)
        elif outcome["verdict"] in (Verdict.DONE, Verdict.PAUSED):
            earlier = self.failures.pop((controller.name, report.key), None)
            if earlier and outcome.get("poll", {}).get("pending"):
                self.failures[controller.name, report.key] = replace(earlier, is_pending=True)

    def lasting_failures(self, within: float) -> list[Failure]:
        """One that is pending counts if it has come again in the last so many seconds."""
        since = self._clock() - within
        return [each for each in self.failures.values() if not each.is_pending or each.time > since]

    def _summarised(self) -> dict[str, object]:
        return {name: state.summary() for name, state in self.fake_states.items()}

    def _note_waiting(self, at: tuple[str, Key], record: Json) -> None:
        """A fake may be ready only at its nth poll, and nothing else would show it progress."""
        is_waiting = record["outcome"].get("poll", {}).get("pending")
        is_waiting = is_waiting or readings.readiness(record["object"] or {}) is False
        if not (is_waiting and self._fakes and record["trigger"] in triggers.BY_ITS_CLOCK):
            self._polls.pop(at, None)
            return
        self._polls[at] += 1
        if self._polls[at] <= _PATIENT_POLLS:
            self.touch()

    def _note_update(self, kind: str, place: Place, now: Json, before: Json) -> None:
        if place.resource == DEPLOYMENTS:
            self._note_rollout(place, now["spec"], before["spec"])
        if place.resource not in self._controlled and self.changed is None and kind != "Secret":
            self.touch()  # Most updates need no closer look.
            return
        before, now = (readings.with_conditions_by_type(each) for each in (before, now))
        for path, old, new in changes(before, now):
            if path.endswith(_BOOKKEEPING):
                continue
            in_status = place.resource in self._controlled and path.startswith("status.")
            is_counter = in_status and all(type(each) in (int, float) for each in (old, new))
            is_time = readings.without_times(old) == readings.without_times(new)
            if not ((is_time and in_status) or (is_counter and not self.counters_count)):
                self.touch()
            nature: Nature = "time" if is_time else "counter" if is_counter else "other"
            self._note_changed(Field(kind, path), nature)
            if kind == "Secret" and path.startswith("data.") and isinstance(old, str):
                what = f"{path} of Secret {place.namespace}/{place.name} is changed"
                self.marks.append(Mark(kind, what, self.step))

    def _note_rollout(self, place: Place, spec: Json, former: Json) -> None:
        name = f"Deployment {place.namespace}/{place.name}"
        if spec["template"] != former["template"]:
            self.marks.append(Mark("Deployment", f"{name} is rolled out anew", self.step))
        if spec["replicas"] < former["replicas"]:
            self.marks.append(Mark("Deployment", f"{name} is scaled down", self.step))

    def _note_changed(self, field: Field, nature: Nature = "other") -> None:
        if self.changed is not None:
            self.changed[field] = nature if self.changed.get(field, nature) == nature else "other"

    def _note_deletion(
        self, key: Key, place: Place, document: Json, generated: Mapping[str, str]
    ) -> None:
        workload = workload_of(document) if place.resource == PODS else None
        if place.resource == REPLICA_SETS or (workload and workload.resource == JOBS):
            return
        name = key._replace(name=f"{generated[key.name]}*") if key.name in generated else key
        what = f"{key.kind} {name}"
        if workload and workload.resource == DEPLOYMENTS:
            if not any(place in each for each in self.conduct.written.values()):
                return  # How many Pods a rollout replaces depends on when it begins.
            what = f"a Pod of Deployment {key._replace(name=workload.name)}"
        self.marks.append(Mark(key.kind, f"{what} is deleted", self.step))


def _declared(controllers: Sequence[Controller[Any]], service: type) -> set[str]:
    histories = (x for each in controllers for x in each.histories if x.subject is service)
    return {path for each in histories for path in each.paths or [""]}
