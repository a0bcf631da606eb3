"""How a simulation ended."""

from dataclasses import dataclass
from typing import TypeVar

from wakeline._internal.models.decoding import decode
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import DEFAULT_CLUSTER, Key
from wakeline.replay import timeline
from wakeline.resource import Resource
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.conduct import Visit
from wakeline.simulation.fake_state import Held
from wakeline.simulation.faults import Schedule
from wakeline.simulation.timeliness import Premature
from wakeline.simulation.trace import Failure, Field, Mark, Nature, Trace
from wakeline.simulation.workloads.configuration import Source

T = TypeVar("T")
R = TypeVar("R", bound=Resource)


@dataclass(frozen=True)
class Checkpoint:
    """How things stood at one moment."""

    objects: dict[tuple[str, str, str, str], Json]
    failures: list[Failure]
    is_hindered: bool
    """A Pod could not start, or the scenario was making a workload fail."""
    is_busy: bool


@dataclass(frozen=True)
class Evidence:
    """What the search needs to know of a run, beyond what a test looks at."""

    trace: Trace
    holdings: dict[str, Held]
    """By service."""
    stubbed_effects: set[str]
    """The services and functions whose effects no fake has kept."""
    marks: list[Mark]
    failures: list[Failure]
    """Those that last to the end, and any mistake that lasted until its object was deleted."""
    refusals: list[str]
    """Of the scenario's own steps."""
    generated_names: dict[str, str]
    made_by_workloads: set[str]
    """By UID."""
    sets_pull_policy: bool
    stuck_pods: list[str]
    outdated: list[tuple[Place, Source]]
    """The workloads whose Pods have started before a ConfigMap or a Secret of theirs changed."""
    on_schedule: set[Field]
    """What was still changing when its timers were followed no further."""
    restless: dict[Field, Nature]
    """What changes with each reconcile, and harmlessly: a time, or a counter."""
    is_scheduled: bool
    unchecked: set[tuple[str, str]]
    """Each rule that could not be checked here, with the values that it might have refused."""
    checkpoints: list[Checkpoint]
    """Just before each step, and at the end."""
    at_rest: dict[Key, Visit]
    """Each object's reconcile after all had settled."""
    impatient: set[Key]
    """Those that have asked to be reconciled again within seconds."""
    premature: list[Premature]
    late: dict[str, float]
    """The kinds and services that a distant timer changed, and how distant it was."""
    sent: dict[Place, Json]
    """The last body that a controller created or applied."""
    annotated: list[tuple[str, Place, str]]
    is_drift_noticed: bool
    was_behind: bool
    """Some change from outside came before the one before it was dealt with."""
    saw_another_order: bool
    """A change that a user made to a kind that is only watched was held up."""
    last_step_at: float
    first_fault_at: float | None


@dataclass(frozen=True)
class Ending:
    """The state in which a simulation ended. `print(ending)` shows every change and reconcile."""

    objects: dict[tuple[str, str, str, str], Json]
    """By cluster, kind's path, namespace and name."""
    inventory: list[str]
    """What the fake services hold: the `inventory()` of each, or else its entries."""
    fakes: dict[type, object]
    """Each service's fake or stub, by the service's class."""
    records: list[Json]
    """Every change and reconcile, as an exported log has them."""
    problems: list[str]
    warnings: list[str]
    schedule: Schedule
    evidence: Evidence

    @property
    def failures(self) -> list[str]:
        """The reconciles that were still failing, each with its error."""
        return self.scrub([*map(str, self.evidence.failures)])

    def scrub(self, data: T) -> T:
        """A copy without any sensitive value that the run has met."""
        return self.evidence.trace.redactor.scrub(data)

    def get(
        self,
        kind: type[R],
        name: str,
        *,
        namespace: str = "default",
        cluster: str = DEFAULT_CLUSTER,
    ) -> R | None:
        """Return one object, or `None` if it does not exist."""
        home = namespace if kind.__kind__.namespaced else ""
        document = self.objects.get((cluster, kind.__kind__.path, home, name))
        return decode(kind, document) if document else None

    def all(self, kind: type[R]) -> list[R]:
        """Return every object of a kind."""
        path = kind.__kind__.path
        return [decode(kind, each) for place, each in self.objects.items() if place[1] == path]

    def __str__(self) -> str:
        return "\n".join(timeline.story(self.scrub(self.records), named=True))

    def __repr__(self) -> str:
        """Pytest prints it when an assertion fails, and the objects may hold secrets."""
        return f"<Ending with {len(self.objects)} objects>"
