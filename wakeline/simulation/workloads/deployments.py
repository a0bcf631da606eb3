"""A Deployment has a ReplicaSet for each of its templates, and moves its Pods to the newest."""

from wakeline._internal.objects.documents import Json, patched
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.workloads import replica_sets, rollouts
from wakeline.simulation.workloads.rollouts import Group
from wakeline.simulation.workloads.world import (
    REPLICA_SETS,
    TEMPLATE_HASH,
    World,
    condition,
    reference_to,
    revision_of,
    without_zeros,
)

REVISION = "deployment.kubernetes.io/revision"

_WANTED = "deployment.kubernetes.io/desired-replicas"
_MOST = "deployment.kubernetes.io/max-replicas"
_COMPLETE = "NewReplicaSetAvailable"


def sync(world: World, place: Place, deployment: Json) -> float | None:
    """It may return the time that is left until its progress deadline."""
    known = _sets_of(world, deployment).keys()
    deployment = _Sync(world, place, deployment).act()
    return _report(
        world, place, deployment, has_begun=not _sets_of(world, deployment).keys() <= known
    )


class _Sync:
    def __init__(self, world: World, place: Place, deployment: Json) -> None:
        self._world = world
        self._place = place
        self._deployment = deployment
        self._spec = deployment["spec"]
        self._hash = revision_of(deployment)
        self._new = Place(REPLICA_SETS, place.namespace, f"{place.name}-{self._hash}")

    def act(self) -> Json:
        """Returns the Deployment as it is then."""
        sets = self._synced()
        wanted, is_recreated = self._spec["replicas"], self._spec["strategy"]["type"] == "Recreate"
        active = [each for each in sets.values() if each["spec"]["replicas"]]
        is_rescaled = any(_note(each, _WANTED) != wanted for each in active)
        if self._new in sets:
            self._make_the_newest(sets)
        if sets and (is_rescaled or self._spec.get("paused")):
            self._resize(rollouts.scaled(self._spec, self._groups()))
        elif self._spec.get("paused"):
            pass
        elif is_recreated and any(self._world.pods_of(sets[x]) for x in sets if x != self._new):
            self._resize([each.size * each.is_new for each in self._groups()])
        else:
            self._make_the_newest(sets)
            groups = self._groups()
            at_once = [wanted * each.is_new for each in groups]
            self._resize(at_once if is_recreated else rollouts.rolled(self._spec, groups))
        self._forget_the_oldest(self._synced())
        return self._world.storage.objects[self._place]

    def _synced(self) -> dict[Place, Json]:
        """At once, which spares a simulation the states that only Kubernetes itself looks at."""
        for place, each in _sets_of(self._world, self._deployment).items():
            replica_sets.sync(self._world, place, each)
        return _sets_of(self._world, self._deployment)

    def _groups(self) -> list[Group]:
        return [
            Group(
                each["spec"]["replicas"],
                each["status"].get("availableReplicas", 0),
                place == self._new,
                _note(each, _MOST),
            )
            for place, each in _sets_of(self._world, self._deployment).items()
        ]

    def _resize(self, sizes: list[int]) -> None:
        wanted = self._spec["replicas"]
        notes = {_WANTED: str(wanted), _MOST: str(wanted + rollouts.leeway(self._spec)[0])}
        sets = _sets_of(self._world, self._deployment).items()
        for (place, each), size in zip(sets, sizes, strict=True):
            is_changed = size != each["spec"]["replicas"]
            if size or is_changed:
                metadata = {
                    "annotations": notes,
                    "generation": each["metadata"]["generation"] + is_changed,
                }
                self._world.patch(place, {"metadata": metadata, "spec": {"replicas": size}})

    def _make_the_newest(self, sets: dict[Place, Json]) -> None:
        number = 1 + max((_note(sets[x], REVISION) for x in sets if x != self._new), default=0)
        if self._new not in self._world.storage.objects:
            hashed = {TEMPLATE_HASH: self._hash}
            template = patched(self._spec["template"], {"metadata": {"labels": hashed}})
            selector = patched(self._spec["selector"], {"matchLabels": hashed})
            metadata = {"labels": template["metadata"]["labels"], "generation": 1}
            metadata["ownerReferences"] = [reference_to(self._deployment)]
            spec = {"replicas": 0, "selector": selector, "template": template}
            self._world.make(self._new, "ReplicaSet", metadata, spec)
        number = max(number, _note(self._world.storage.objects[self._new], REVISION))
        for place in (self._new, self._place):
            self._world.patch(place, {"metadata": {"annotations": {REVISION: str(number)}}})

    def _forget_the_oldest(self, sets: dict[Place, Json]) -> None:
        old = sorted((x for x in sets if x != self._new), key=lambda x: _note(sets[x], REVISION))
        wanted = self._spec["replicas"]
        is_complete = self._new in sets and all(
            x.size == x.available == wanted * x.is_new for x in self._groups()
        )
        for place in old[: max(0, len(old) - self._spec["revisionHistoryLimit"])]:
            if (is_complete or self._spec.get("paused")) and not sets[place]["spec"]["replicas"]:
                self._world.storage.delete(place)


def _report(world: World, place: Place, deployment: Json, *, has_begun: bool) -> float | None:
    """`has_begun` says that a ReplicaSet has just been made."""
    spec, sets = deployment["spec"], _sets_of(world, deployment).values()
    revision, wanted = revision_of(deployment), spec["replicas"]
    new = [each for each in sets if each["metadata"]["labels"][TEMPLATE_HASH] == revision]
    ready = sum(each["status"].get("readyReplicas", 0) for each in sets)
    status = without_zeros(
        observedGeneration=deployment["metadata"]["generation"],
        replicas=sum(each["status"]["replicas"] for each in sets),
        updatedReplicas=sum(each["status"]["replicas"] for each in new),
        readyReplicas=ready,
        availableReplicas=ready,
        unavailableReplicas=max(0, sum(each["spec"]["replicas"] for each in sets) - ready),
    )
    is_available = ready >= wanted - rollouts.leeway(spec)[1]
    reason = f"MinimumReplicas{'Available' if is_available else 'Unavailable'}"
    progress, left = _progress(world, deployment, status, has_begun)
    conditions = [condition("Available", is_available, reason), progress]
    world.set_status(place, status | {"conditions": conditions})
    return left


def _progress(
    world: World, deployment: Json, status: Json, has_begun: bool
) -> tuple[Json, float | None]:
    """The condition, and the seconds until it runs out."""
    spec, before = deployment["spec"], deployment["status"]
    if spec.get("paused"):
        return condition("Progressing", False, "DeploymentPaused") | {"status": "Unknown"}, None
    last: Json = next((x for x in before.get("conditions", ()) if x["type"] == "Progressing"), {})
    total, updated, ready = _counts(status)
    # Once a rollout is complete, Pods that fail later do not make it less so.
    was_complete = last.get("reason") == _COMPLETE and total == updated and not has_begun
    if was_complete or total == updated == ready == spec["replicas"]:
        return condition("Progressing", True, _COMPLETE), None
    former_total, formerly_updated, formerly_ready = _counts(before)
    has_moved = has_begun or updated > formerly_updated or ready > formerly_ready
    has_moved |= total - updated < former_total - formerly_updated
    since = world.storage.now() if has_moved else last.get("lastUpdateTime", world.storage.now())
    if (left := spec["progressDeadlineSeconds"] + world.seconds_until(since)) > 0:
        return condition("Progressing", True, "ReplicaSetUpdated") | {"lastUpdateTime": since}, left
    timed_out = condition("Progressing", False, "ProgressDeadlineExceeded")
    return timed_out | {"lastUpdateTime": since}, None


def _counts(status: Json) -> list[int]:
    return [status.get(each, 0) for each in ("replicas", "updatedReplicas", "readyReplicas")]


def _sets_of(world: World, deployment: Json) -> dict[Place, Json]:
    """In the order of their creation."""
    places = world.storage.dependents(deployment["metadata"]["uid"])
    return {each: world.storage.objects[each] for each in places if each.resource == REPLICA_SETS}


def _note(replica_set: Json, name: str) -> int:
    return int(replica_set["metadata"].get("annotations", {}).get(name, 0))
