"""The outside changes in a log or in manifests: what people and other controllers did."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from heapq import merge
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

from wakeline import kinds
from wakeline._internal.calls import kubernetes
from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.objects import bookkeeping, builtin, durations
from wakeline._internal.objects.documents import Json, field_of, merge_patch, trimmed
from wakeline._internal.objects.identity import DEFAULT_CLUSTER, SHAPE, Key, Kind
from wakeline._internal.reconciling import children
from wakeline._internal.secrets.secret_forms import in_base64
from wakeline._internal.serving import conversion
from wakeline.controller import Controller
from wakeline.errors import SetupError, describe
from wakeline.replay import files
from wakeline.resource import Resource
from wakeline.simulation import incident, manifests
from wakeline.simulation.apiserver.cluster import ALWAYS_SERVED
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.incident import Incident
from wakeline.simulation.manifests import Entry
from wakeline.simulation.workloads import control_loop

START = datetime.fromisoformat("2026-01-01T00:00:00Z").timestamp()
"""When manifests begin, which have no times of their own."""

BETWEEN_MANIFESTS = 10
_JUST_BEFORE = 0.01
_READS = ("kubernetes.get", "kubernetes.list_objects")
_time = attrgetter("time")
_THEIR_METADATA = ("labels", "annotations", "finalizers")


@dataclass(frozen=True)
class Step:
    time: float
    action: Literal["create", "patch", "delete", "fail", "recover", "settle", "imply"]
    """`imply` is for a namespace that is there although no manifest has made it."""
    cluster: str
    place: Place
    body: Json
    is_recorded: bool = False
    """It is from a log, so a real API server has admitted it."""
    is_of_a_neighbour: bool = False
    """Its object should make no difference to the others."""
    generation: int = 1
    """That of the object which it creates."""


@dataclass(frozen=True)
class _Sighting:
    time: float
    cluster: str
    group: str
    kind: str
    document: Json
    gone: bool
    ours: bool = False
    """A write of the controller's made this state."""


def from_file(path: Path, controllers: Sequence[Controller[Any]]) -> tuple[list[Step], Incident]:
    try:
        records = [record for _, record in files.read(path)]
    except files.NotALog:
        return from_entries(manifests.read(path), controllers, str(path)), Incident()
    sieve = _Sieve(controllers, resources_of(controllers))
    read = sorted(_only_in_reconciles(records, controllers), key=_time)
    sightings = (_in_hub(each, controllers) for each in merge(read, _in_log(records), key=_time))
    steps = [replace(step, is_recorded=True) for each in sightings for step in sieve.steps_of(each)]
    names = {each.name for each in controllers}
    return _checked(steps, controllers, str(path)), incident.in_log(records, names)


def from_entries(
    entries: Iterable[Entry], controllers: Sequence[Controller[Any]], source: str = "the scenario"
) -> list[Step]:
    resources, entries = ALWAYS_SERVED | resources_of(controllers), list(entries)
    sieve, steps = _Sieve(controllers, resources), list[Step]()
    known = {(each.__kind__.group, each.__kind__.name) for each in resources.values()}
    known |= {_defined_by(each.manifest) for each in entries}
    for number, (manifest, intent) in enumerate(entries):
        time = START + number * BETWEEN_MANIFESTS
        if intent == "settle":
            steps.append(Step(time, intent, DEFAULT_CLUSTER, Place("", "", ""), {}))
        elif not manifests.is_named(manifest):
            raise SetupError(f"step {number + 1} needs an apiVersion, a kind and a metadata.name")
        elif intent == "fail" or intent == "recover":
            steps.append(Step(time, intent, DEFAULT_CLUSTER, _workload(manifest), {}))
        else:
            kind = manifest["apiVersion"].rpartition("/")[0], manifest["kind"]
            if kind not in known and not _is_built_in(*kind):
                raise SetupError(f"step {number + 1}: {_not_served(manifest, known)}")
            seen = _Sighting(time, DEFAULT_CLUSTER, *kind, manifest, gone=intent == "delete")
            made = sieve.steps_of(_served(_in_hub(seen, controllers), controllers))
            steps += (replace(each, is_of_a_neighbour=intent == "neighbour") for each in made)
    return _checked(steps, controllers, source)


def end_of(steps: Sequence[Step], until: datetime | timedelta | float | str) -> float:
    """`until` is a time, or how long after the first step."""
    try:
        given = durations.parse(until)
        if isinstance(given, str):
            given = datetime.fromisoformat(given)
        if isinstance(given, int | float):
            given = timedelta(seconds=given)
        start = datetime.fromtimestamp(steps[0].time, UTC)
        end = start + given if isinstance(given, timedelta) else given
        if not isinstance(end, datetime) or end.utcoffset() is None:
            raise ValueError
    except (ValueError, OverflowError):
        raise SetupError(
            f"cannot run until {until}: give a time with its zone, like 2026-01-02T09:00:00Z, "
            "or how long after the first step, like 90m"
        ) from None
    if end.timestamp() < steps[-1].time:
        last = datetime.fromtimestamp(steps[-1].time, UTC)
        raise SetupError(f"cannot run until {until}: the scenario's last step is later, at {last}")
    return end.timestamp()


def resources_of(controllers: Sequence[Controller[Any]]) -> dict[str, type[Resource]]:
    """By path. Of several models of one kind, that which makes its CRD."""
    models = [model for each in controllers for model in each.models]
    models.sort(key=lambda model: not model.__external__)
    return {model.__kind__.path: model for model in models}


def _defined_by(manifest: Json) -> tuple[str, str]:
    """The group and the kind, if it is a CRD."""
    return str(field_of(manifest, "spec", "group")), str(
        field_of(manifest, "spec", "names", "kind")
    )


def _is_built_in(group: str, kind: str) -> bool:
    found = getattr(kinds, kind, None) if builtin.is_own_group(group) else None
    declared = getattr(found, "__kind__", None)
    return kind == "Event" or (declared is not None and declared.group == group)


def _not_served(manifest: Json, known: set[tuple[str, str]]) -> str:
    kind, what = manifest["kind"], f"nothing serves {manifest['kind']} in {manifest['apiVersion']}"
    names = {name.lower(): (group, name) for group, name in known}
    if close := get_close_matches(kind.lower(), names, n=1):
        group, name = names[close[0]]
        return f"{what}: did you mean {name}{f' of {group}' if group else ''}?"
    return f"{what}: correct it, or declare that kind in a controller"


def _workload(manifest: Json) -> Place:
    names = manifest["metadata"]
    resource = Resource.untyped(manifest["apiVersion"], manifest["kind"]).__kind__.path
    if resource not in control_loop.RESOURCES:
        raise SetupError(
            f"{manifest['kind']} {names['name']} cannot fail or recover: name a Deployment, "
            "StatefulSet, Job, Pod or PersistentVolumeClaim, or give the status in a manifest"
        )
    return Place(resource, names.get("namespace") or "default", names["name"])


def _in_log(records: list[Json]) -> Iterator[_Sighting]:
    written = {
        (record["cluster"], _mark(call))
        for record in records
        if record["record"] == "reconcile"
        for call in requests_of(record)
        if call["effect"] and call["call"].startswith(kubernetes.PREFIX)
    }
    for event in records:
        if event["record"] == "event" and event["type"] != "leave":
            where = (event[name] for name in ("time", "cluster", "group", "kind", "object"))
            mark = event["uid"] if event["type"] == "delete" else event["resourceVersion"]
            ours = (event["cluster"], mark) in written
            yield _Sighting(*where, gone=event["type"] == "delete", ours=ours)  # type: ignore[misc]


def _only_in_reconciles(
    records: list[Json], controllers: Sequence[Controller[Any]]
) -> Iterator[_Sighting]:
    """What was read of the objects that the log has no event of, as it has none of `reads`."""
    resources, logged = (
        resources_of(controllers),
        {Key.of(x) for x in records if x["record"] == "event"},
    )
    start = min((each["time"] for each in records), default=0) - _JUST_BEFORE
    seen: dict[Key, Json | None] = {}
    for record in (each for each in records if each["record"] == "reconcile"):
        time = max(start, record["time"] - record.get("lag", 0) - _JUST_BEFORE)
        for key, document in _read_by(record, resources):
            if key in logged or (key in seen and seen[key] == document):
                continue
            where = (time if key in seen else start), key.cluster, key.group, key.kind
            if last := document or seen.get(key):
                yield _Sighting(*where, last, gone=document is None)
            seen[key] = document


def _read_by(
    record: Json, resources: Mapping[str, type[Resource]]
) -> Iterator[tuple[Key, Json | None]]:
    if record["object"]:
        yield Key.of(record), record["object"]
    for call in requests_of(record):
        arguments = call["arguments"]
        resource = resources.get(str(arguments.get("resource")))
        if resource is None or call["call"] not in _READS or "result" not in call:
            continue
        kind, result = resource.__kind__, call["result"]
        if result is None:
            names = str(arguments.get("namespace")), str(arguments.get("name"))
            yield Key(record["cluster"], kind.group, kind.name, *names), None
        documents: list[Any] = result if isinstance(result, list) else [result]
        for each in documents:
            is_ensured = field_of(each, "metadata", "annotations", SHAPE) is not None
            if isinstance(field_of(each, "metadata", "name"), str) and not is_ensured:
                yield Key.of_object(record["cluster"], kind, each), each


def _mark(call: Json) -> str | None:
    """What tells the event of this write: its new version, or the UID that it deleted."""
    match call.get("delta") or call.get("result") or call["arguments"]:
        case {"metadata": {"resourceVersion": str(mark)}} | {"uid": str(mark)}:
            return mark
    return None


def _checked(steps: list[Step], controllers: Sequence[Controller[Any]], source: str) -> list[Step]:
    """With nothing to reconcile, any controller would pass."""
    acted_on = {each.kind.path for each in controllers}
    if any(each.tasks for each in controllers):
        acted_on |= resources_of(controllers).keys()
    if any(step.place.resource in acted_on for step in steps):
        return steps
    names = " or ".join(each.kind.name for each in controllers)
    raise SetupError(f"{source} has no {names}: name the controller of its objects")


def _in_hub(seen: _Sighting, controllers: Sequence[Controller[Any]]) -> _Sighting:
    """In the controller's own version of the kind, as an API server would store it."""
    for controller in controllers:
        others = {each.resource.__kind__.api_version for each in controller.versions}
        is_other = seen.kind == controller.kind.name and seen.document.get("apiVersion") in others
        if is_other and not seen.gone:
            try:
                converted = conversion.convert(
                    controller, seen.document, controller.kind.api_version
                )
            except Exception as error:
                name = seen.document["metadata"]["name"]
                raise SetupError(f"cannot convert {seen.kind} {name}: {describe(error)}") from None
            return replace(seen, document=converted)
    return seen


def _served(seen: _Sighting, controllers: Sequence[Controller[Any]]) -> _Sighting:
    ours = (each.kind for each in controllers if not each.resource.__external__)
    versions = {x.api_version for x in ours if (x.group, x.name) == (seen.group, seen.kind)}
    if versions and not seen.gone and seen.document["apiVersion"] not in versions:
        given = seen.document["apiVersion"]
        raise SetupError(f"{seen.kind} is not served as {given}: write {min(versions)}")
    return seen


def _with_data_alone(secret: Json) -> Json:
    """So that an entry which a manifest no longer has is removed, however it was written."""
    entries, data = secret.get("stringData"), secret.get("data") or {}
    if not (isinstance(entries, dict) and isinstance(data, dict)):
        return secret
    if not all(isinstance(each, str) for each in entries.values()):
        return secret  # The API server will say what is wrong.
    rest = {name: part for name, part in secret.items() if name != "stringData"}
    return rest | {"data": data | {name: in_base64(text) for name, text in entries.items()}}


@dataclass
class _Known:
    uid: str
    view: Json
    deleting: bool = False


class _Sieve:
    def __init__(
        self, controllers: Sequence[Controller[Any]], resources: Mapping[str, type[Resource]]
    ) -> None:
        served = (each.__kind__ for each in resources.values())
        self._kinds = {(kind.group, kind.name): kind for kind in served}
        self._controlled = {each.kind for each in controllers}
        self._finalizers = {each.finalizer for each in controllers}
        self._stamps = [each.lacking_stamps for each in controllers if each.stamper]
        self._known: dict[tuple[str, Place], _Known] = {}

    def steps_of(self, seen: _Sighting) -> Iterator[Step]:
        if (kind := self._kinds.get((seen.group, seen.kind))) is None:
            return
        metadata = seen.document["metadata"]
        namespace = (metadata.get("namespace") or "default") if kind.namespaced else ""
        place, uid = Place(kind.path, namespace, metadata["name"]), metadata.get("uid", "")
        view = self._outside_view(seen.document, with_status=kind not in self._controlled)

        def step(action: Any, body: Json) -> Step:
            return Step(seen.time, action, seen.cluster, place, body)

        known = self._known.get((seen.cluster, place))
        reborn = known and (uid != known.uid if uid else known.deleting and not seen.gone)
        if known and seen.gone and self._went_with_owner(seen):
            known.deleting = True
        if known and (seen.gone or (reborn and "deletionTimestamp" not in metadata)):
            if not known.deleting:
                yield step("delete", {})
            if known.view["metadata"]["finalizers"]:
                yield step("patch", {"metadata": {"finalizers": []}})
            del self._known[seen.cluster, place]
            known = None
        elif seen.gone and not uid:  # A step of a scenario, for what a controller has made.
            yield step("delete", {})
        if seen.gone:
            return
        if known is None:
            self._known[seen.cluster, place] = known = _Known(uid, view)
            if self._is_made_by_us(seen, kind):
                if (
                    patch := {"status": view["status"]}
                    if "status" in view and not seen.ours
                    else {}
                ):
                    yield step("patch", patch)
            else:
                yield step("create", view)
        elif (patch := merge_patch(known.view, view)) and not seen.ours:
            yield step("patch", patch)
        known.view = view
        if "deletionTimestamp" in metadata and not known.deleting:
            known.deleting = True
            yield step("delete", {})

    def _is_made_by_us(self, seen: _Sighting, kind: Kind) -> bool:
        labelled = children.LABEL in (seen.document["metadata"].get("labels") or {})
        return labelled or (seen.ours and kind not in self._controlled)

    def _went_with_owner(self, seen: _Sighting) -> bool:
        """Or by the controller's own call. The simulation does either by itself."""
        owner = children.controller_of(seen.document)
        alive = (known.uid for known in self._known.values() if not known.deleting)
        return seen.ours or bool(owner and owner["uid"] not in alive)

    def _outside_view(self, document: Json, *, with_status: bool) -> Json:
        given = trimmed(document)["metadata"]
        metadata = {name: given.get(name) or {} for name in _THEIR_METADATA}
        metadata["finalizers"] = [f for f in metadata["finalizers"] if f not in self._finalizers]
        metadata["annotations"] = {
            k: v for k, v in metadata["annotations"].items() if not k.endswith(bookkeeping.CLAIM)
        }
        for stamps in self._stamps if "uid" in given else ():  # Its simulated twin gets its own.
            ours = stamps(given | {"annotations": {}}).items()
            metadata["annotations"] = dict(metadata["annotations"].items() - ours)
        if document.get("kind") == "Secret":
            document = _with_data_alone(document)
        left_out = ("apiVersion", "kind", *(() if with_status else ("status",)))
        return {k: v for k, v in document.items() if k not in left_out} | {"metadata": metadata}
