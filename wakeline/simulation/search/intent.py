"""What is meant to be so: by a controller's declarations, or by Kubernetes' conventions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain, dropwhile
from typing import Any

from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.models.decoding import decode_whatever_it_holds
from wakeline._internal.objects import field_paths
from wakeline._internal.objects.documents import Json, field_of
from wakeline.controller import Controller, has_pause
from wakeline.errors import SetupError, describe
from wakeline.simulation import readings
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.ending import Ending
from wakeline.simulation.scenario import Step
from wakeline.simulation.search.views import SetAside
from wakeline.simulation.trace import Field

_KEEPS = re.compile("retain|orphan|keep|preserve|abandon", re.IGNORECASE)
_REMOVES = re.compile("delet|prune|purge|destroy|clean|drop|cascade|remove", re.IGNORECASE)
_PAUSES = re.compile("pause|suspend|unmanaged|dry.?run|frozen|freeze|observe|maintenance", re.I)
_PROTECTS = re.compile("protect|prevent", re.IGNORECASE)
_OF_THE_PAST = re.compile(r"\.(original|previous|prior(?!ity)|initial(?!i)|history)")
_FOR_THE_START = re.compile("initial(?!i)")
_OF_AN_END = ("phase", "stage", "state", "result", "outcome")
_FINISHED = re.compile("Complete|Completed|Succeeded|Finished|Done", re.IGNORECASE)


def declared(controllers: Sequence[Controller[Any]]) -> SetAside:
    fields = set[Field]()
    for history in (history for each in controllers for history in each.histories):
        fields.update(Field(_name_of(history.subject), path) for path in history.paths or [""])
    return SetAside(frozenset(fields))


def is_edited(controllers: Sequence[Controller[Any]], steps: Sequence[Step]) -> bool:
    """Whether a step edits a field that depends on history, of an object that is kept."""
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
    if any(_is_for_the_start(step.body.get("spec")) for step in chain(*edits.values())):
        return True
    return any(
        not history.paths or any(_touches(step.body, path) for path in history.paths)
        for controller in controllers
        for history in controller.histories
        if (kind := getattr(history.subject, "__kind__", None))
        for step in chain.from_iterable(edits.values())
        if step.place.resource == kind.path
    )


def _is_for_the_start(patch: Any) -> bool:
    """Whether it edits a field such as `initialSize`."""
    fields = patch.items() if isinstance(patch, dict) else ()
    return any(_FOR_THE_START.match(name) or _is_for_the_start(each) for name, each in fields)


def _goes_on_after_a_request(controllers: Sequence[Controller[Any]], steps: Sequence[Step]) -> bool:
    """A request is met once, with things as they are then. The last manifests do not show that."""
    requests = {kind.__kind__.path for each in controllers for kind in each.requests}
    later = dropwhile(lambda step: step.place.resource not in requests, steps)
    changes = (each for each in later if each.action not in ("settle", "imply"))
    return any(each.action != "create" or each.place.resource not in requests for each in changes)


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


def is_left_on_purpose(
    controllers: Sequence[Controller[Any]],
    ending: Ending,
    subject: str,
    name: str,
    *,
    by_convention: bool = True,
) -> bool:
    """`subject` names a kind or a service, and `name` an object or a thing in the fake.

    A declaration for the subject takes the place of the convention.
    """
    for controller in controllers:
        states = list(_deciding_states(controller, ending))
        for retention in controller.retentions:
            if _name_of(retention.subject) != subject:
                continue
            pattern = retention.named.replace("[", "[[]")
            if fnmatchcase(name, pattern) and _holds(retention.when, controller, states):
                return True
        is_declared = any(_name_of(each.subject) == subject for each in controller.retentions)
        if by_convention and not is_declared and any(map(_asks_to_keep, states)):
            return True
    return False


def is_paused(document: Json) -> bool:
    is_by_spec = _says(document.get("spec"), _PAUSES, unless=re.compile("^managed$"))
    return is_by_spec or has_pause(document["metadata"].get("annotations", {}))


def is_for_people(path: str) -> bool:
    return path.endswith((".description", ".comment", ".displayName"))


def looks_back(path: str) -> bool:
    """Whether a field of a status says by its name that it tells of the past."""
    return path.startswith("status.") and bool(_OF_THE_PAST.search(path))


def is_a_pause(field: str) -> bool:
    return bool(_PAUSES.search(field))


def is_protected(document: Json) -> bool:
    """From deletion."""
    is_untouched = has_pause(document["metadata"].get("annotations", {}))
    return is_untouched or _says(document.get("spec"), _PROTECTS)


def is_finished(document: Json) -> bool:
    """It was to do something once, as a Job does, and says that it has."""
    words = [field_of(document, "status", name) for name in _OF_AN_END]
    conditions = readings.conditions(document)
    words += (name for name, each in conditions.items() if each.get("status") == "True")
    status = document.get("status")
    switches = status.items() if isinstance(status, dict) else ()
    words += (name for name, each in switches if each is True)
    return any(_FINISHED.fullmatch(each) for each in words if isinstance(each, str))


def _asks_to_keep(document: Json) -> bool:
    """As `reclaimPolicy: Retain` and `prune: false` do."""
    return _says(document.get("spec"), _KEEPS, unless=_REMOVES)


def _says(
    spec: Any, word: re.Pattern[str], unless: re.Pattern[str] | None = None, name: str = ""
) -> bool:
    """A switch that is named so is on, or one named by `unless` is off, or a choice is the word."""
    if isinstance(spec, dict):
        return any(_says(each, word, unless, field) for field, each in spec.items())
    if spec is True:
        return bool(word.search(name))
    if spec is False:
        return bool(unless and unless.search(name) and not _PROTECTS.search(name))
    return isinstance(spec, str) and spec.isalpha() and bool(word.match(spec))


def _deciding_states(controller: Controller[Any], ending: Ending) -> Iterator[Json]:
    """The last of each object that is gone, and all of the others."""
    states: dict[str, list[Json]] = {}
    for checkpoint in ending.evidence.checkpoints:
        for (_, resource, *_), document in checkpoint.objects.items():
            if resource == controller.kind.path:
                states.setdefault(document["metadata"]["uid"], []).append(document)
    alive = {each["metadata"]["uid"] for each in ending.objects.values()}
    for uid, documents in states.items():
        yield from documents[:-1] if uid in alive else documents[-1:]


def _holds(when: Any, controller: Controller[Any], states: list[Json]) -> bool:
    try:
        objects = (decode_whatever_it_holds(controller.resource, each) for each in states)
        return when is None or any(map(when, objects))
    except Exception as error:
        raise SetupError(f"the when= of leaves_behind() has failed: {describe(error)}") from None


def _name_of(subject: type) -> str:
    kind = getattr(subject, "__kind__", None)
    return str(kind.name if kind else subject.__name__)
