"""Whether an update is worth a reconcile, by the controller's `filter_updates`. No I/O.

Wherever it cannot tell, the answer is yes: a needless reconcile is harmless.
"""

from typing import Any

from wakeline._internal.models.decoding import decode
from wakeline._internal.objects.identity import Kind
from wakeline._internal.reconciling.registrations import Filter
from wakeline._internal.secrets.redaction import has_placeholder
from wakeline._internal.support.health import Health
from wakeline.controller import PAUSED, Controller
from wakeline.events.envelope import Event
from wakeline.resource import Resource
from wakeline.watching import annotations_changed, generation_changed, labels_changed

_OF_METADATA = (generation_changed, labels_changed, annotations_changed)


class UpdateFilter:
    def __init__(self, controller: Controller[Any], kind: Kind, health: Health) -> None:
        self._filters = [each for each in controller.filters if each.resource.__kind__ == kind]
        self._health = health
        self._part = f"filter of {kind} in {controller.name}"

    def __bool__(self) -> bool:
        return bool(self._filters)

    def admits(self, before: Event | None, event: Event) -> bool:
        if not self._filters or before is None or event.gone or before.uid != event.uid:
            return True
        if _life_cycle(before) != _life_cycle(event):
            return True
        try:
            admitted = any(_passes(each, before, event) for each in self._filters)
        except BaseException as error:  # Its text could quote a sensitive value.
            why = f"it raised {type(error).__name__} on {event.key}, so that update was let through"
            self._health.warn(self._part, why)
            return True
        self._health.ok(self._part)
        return admitted


def _passes(each: Filter, before: Event, event: Event) -> bool:
    states = before, event
    if each.predicate in _OF_METADATA:
        if any(map(_hides_metadata, states)):
            return True
        return each.predicate(*(Resource(metadata=x.object["metadata"]) for x in states))
    if before.partial or event.partial:  # Every hidden value looks the same.
        return True
    return bool(each.predicate(*(decode(each.resource, x.object) for x in states)))


def _hides_metadata(event: Event) -> bool:
    return event.is_abridged or (event.partial and has_placeholder(str(event.object["metadata"])))


def _life_cycle(event: Event) -> tuple[Any, ...]:
    """No filter hides a deletion or a pause, nor a finalizer that someone has taken off."""
    metadata = event.object["metadata"]
    paused = (metadata.get("annotations") or {}).get(PAUSED)
    return metadata.get("deletionTimestamp"), paused, metadata.get("finalizers")
