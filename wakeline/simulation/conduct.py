"""What each reconcile looked at and touched. The search builds its next steps from that."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wakeline._internal.calls import kubernetes
from wakeline._internal.calls.backend import Request
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.objects.identity import Key
from wakeline.simulation.apiserver.storage import Place


class Called(NamedTuple):
    """One call of a service."""

    service: str
    title: str
    source: str
    is_effect: bool
    has_piled_up: bool


class Failed(NamedTuple):
    """A call that raised."""

    title: str
    source: str
    arguments: str
    error: Exception


@dataclass
class Visit:
    """One reconcile."""

    key: Key
    waited: float | None
    """How long ago it asked to be run now. `None` if something else has caused it."""
    reads: int = 0
    gets: int = 0
    """Those of its reads that were by name, as that of `ensure` is."""
    missed: set[Place] = field(default_factory=set)
    """What it asked for by name, and did not find."""
    ensured: set[Place] = field(default_factory=set)
    listed: set[Place] = field(default_factory=set)
    """What its lists had in them."""
    writes: list[tuple[str, str]] = field(default_factory=list)
    """The title and the line of each."""
    called: list[Called] = field(default_factory=list)
    failed: list[Failed] = field(default_factory=list)


current = ContextVar[Visit]("visit")


class Conduct:
    def __init__(self) -> None:
        self.visits = 0
        self.last: dict[Key, Visit] = {}
        self.missed: dict[Place, None] = {}
        """Dictionaries, since a set's order would differ from one process to the next."""
        self.lists: dict[tuple[str, str, str], None] = {}
        """The kind's path, the namespace and the selector of each."""
        self.seen: dict[Key, set[Place]] = {}
        self.written: dict[Key, set[Place]] = {}
        self.texts: dict[Key, set[str]] = {}
        """What it passed to effects."""
        self.names: dict[Key, set[Place]] = {}
        """What it wrote to, or meant to."""
        self.asked: set[str] = set()
        """Each call of a service, with its arguments."""
        self.effects: set[tuple[str, str]] = set()
        """The title and the line of each that a service was asked for."""
        self.chosen: set[str] = set()
        """The plain values that services have answered with."""
        self.has_a_new_answer = False
        """A query has been answered otherwise than the time before, or a call has begun to fail."""
        self._failed: set[str] = set()
        self._answers: dict[str, str] = {}

    def begin(self, key: Key, waited: float | None) -> None:
        self.visits += 1
        self.last[key] = Visit(key, waited)
        current.set(self.last[key])

    def note_read(self, call: Request, result: Any) -> None:
        visit = current.get()
        seen = self.seen.setdefault(visit.key, set())
        if isinstance(call, kubernetes.Get):
            place = Place(*call.place)
            visit.reads += 1
            visit.gets += 1
            if call.by:  # `ensure` looks before it writes.
                self._note_name(place)
                visit.ensured.add(place)
            elif result:
                seen.add(place)
            else:
                visit.missed.add(place)
                self.missed[place] = None
        elif isinstance(call, kubernetes.ListObjects):
            visit.reads += 1
            self.lists[call.resource, call.namespace, call.selector] = None
            for names in (each["metadata"] for each in result):
                visit.listed.add(Place(call.resource, names.get("namespace", ""), names["name"]))
            seen |= visit.listed

    def note_write(self, place: Place, title: str, source: str) -> None:
        current.get().writes.append((title, source))
        self.written.setdefault(current.get().key, set()).add(place)
        self._note_name(place)

    def note_failure(self, call: Request, source: str, error: Exception) -> None:
        self.has_a_new_answer |= isinstance(call, ServiceCall) and call.title not in self._failed
        self._failed.add(call.title)
        current.get().failed.append(Failed(call.title, source, str(call.arguments), error))

    def _note_name(self, place: Place) -> None:
        if place.name:  # It may be left to the API server.
            self.names.setdefault(current.get().key, set()).add(place)

    def note_service_call(
        self, call: ServiceCall, result: Any, source: str, has_piled_up: bool
    ) -> None:
        visit, service = current.get(), call.operation.service
        visit.called.append(Called(service, call.title, source, call.effect, has_piled_up))
        self.asked.add(question := f"{call.title} {call.arguments}")
        if call.effect:
            self.effects.add((call.title, source))
            texts = (each for each in call.arguments.values() if isinstance(each, str))
            self.texts.setdefault(visit.key, set()).update(texts)
            answers = result.values() if isinstance(result, dict) else [result]
            given = set(map(str, call.arguments.values()))
            self.chosen |= {str(each) for each in answers if type(each) in (int, str)} - given
        else:
            answer = str(result)
            self.has_a_new_answer |= self._answers.get(question, answer) != answer
            self._answers[question] = answer
