"""What controllers have declared with `depends_on_history`. No I/O."""

from collections.abc import Iterable, Sequence
from itertools import chain, dropwhile
from typing import Any

from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.objects import field_paths
from wakeline._internal.objects.documents import Json, field_of
from wakeline.controller import Controller
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.scenario import Step
from wakeline.simulation.search.views import SetAside
from wakeline.simulation.trace import Field


def declared(controllers: Sequence[Controller[Any]]) -> SetAside:
    fields = set[Field]()
    for history in (history for each in controllers for history in each.histories):
        kind = getattr(history.subject, "__kind__", None)
        name = kind.name if kind else history.subject.__name__
        fields.update(Field(name, path) for path in history.paths or [""])
    return SetAside(frozenset(fields))


def is_edited(controllers: Sequence[Controller[Any]], steps: Sequence[Step]) -> bool:
    """Whether a step edits a declared field of an object that the scenario makes and keeps."""
    if _goes_on_after_a_request(controllers, steps):
        return True
    edits: dict[tuple[str, Place], list[Step]] = {}
    for step in steps:
        at = step.cluster, step.place
        if step.action == "create":
            edits[at] = []
        elif step.action == "delete":
            edits.pop(at, None)
        elif step.action == "patch" and at in edits:
            edits[at].append(step)
    return any(
        not history.paths or any(_touches(step.body, path) for path in history.paths)
        for controller in controllers
        for history in controller.histories
        if (kind := getattr(history.subject, "__kind__", None))
        for step in chain.from_iterable(edits.values())
        if step.place.resource == kind.path
    )


def _goes_on_after_a_request(controllers: Sequence[Controller[Any]], steps: Sequence[Step]) -> bool:
    """A request is met once, with things as they are then. The last manifests do not show that."""
    requests = {kind.__kind__.path for each in controllers for kind in each.requests}
    later = dropwhile(lambda step: step.place.resource not in requests, steps)
    return any(step.action in ("patch", "delete") for step in later)


def _touches(patch: Json, path: str) -> bool:
    value: Any = patch
    for step in field_paths.steps(path.partition("[")[0]):
        if not isinstance(value, dict):
            return True  # A list is replaced as a whole, and a null removes all below it.
        if step not in value:
            return False
        value = value[step]
    return True


def hands_over_replicas(records: Iterable[Json]) -> bool:
    """Whether `ensure` has left a count as it was, where a fresh install would get the default."""
    counted = set()
    for call in (each for record in records for each in requests_of(record)):
        if call["call"] == "kubernetes.apply":
            place = tuple(call["arguments"][name] for name in ("resource", "namespace", "name"))
            if field_of(call["arguments"], "body", "spec", "replicas") is not None:
                counted.add(place)
            elif place in counted:
                return True
    return False
