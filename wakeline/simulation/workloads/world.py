"""The stored objects as Kubernetes' own controllers see and write them. Nothing validates those."""

import hashlib
from collections.abc import Iterator
from datetime import datetime

import orjson

from wakeline._internal.objects.documents import Json, clone, patched
from wakeline._internal.reconciling import children
from wakeline.simulation.apiserver import builtin_defaults
from wakeline.simulation.apiserver.storage import PODS, Place, Storage
from wakeline.simulation.workloads.configuration import Source

DEPLOYMENTS = "apps/v1/deployments"
REPLICA_SETS = "apps/v1/replicasets"
STATEFUL_SETS = "apps/v1/statefulsets"
JOBS = "batch/v1/jobs"

TEMPLATE_HASH = "pod-template-hash"

OWNERS_OF_PODS = {
    ("apps/v1", "ReplicaSet"): REPLICA_SETS,
    ("apps/v1", "Deployment"): DEPLOYMENTS,
    ("apps/v1", "StatefulSet"): STATEFUL_SETS,
    ("batch/v1", "Job"): JOBS,
}


class World:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.failing: set[Place] = set()
        """Those that the scenario makes fail. They need not exist yet."""
        self.made: set[str] = set()
        """The UIDs of the ReplicaSets, Pods and claims that a workload has made."""
        self.stuck: dict[Place, str] = {}
        """The Pods that cannot start, each with the reason."""
        self.started_with: dict[str, dict[Source, Json | None]] = {}
        """By the UID of each Pod: the entries of its ConfigMaps and Secrets, as they were then."""
        self.templates: dict[str, Json] = {}
        """Of each revision of a StatefulSet, by its name."""
        self.blocked_since: dict[Place, str] = {}
        """The Pods that keep their StatefulSets from rolling on."""
        self.has_administrator = True
        """Who deletes such a Pod, as Kubernetes' manual says that someone must."""

    def seconds_until(self, time: str) -> float:
        now = datetime.fromisoformat(self.storage.now())
        return (datetime.fromisoformat(time) - now).total_seconds()

    def is_failing(self, place: Place) -> bool:
        workload = workload_of(self.storage.objects[place]) if place.resource == PODS else None
        return place in self.failing or workload in self.failing

    def outdated(self) -> Iterator[tuple[Place, Source]]:
        """Each workload with a running Pod that has started before a source of it was changed."""
        for place, pod in self.storage.objects.items():
            if place.resource != PODS or not is_ready(pod):
                continue
            for source, entries in self.started_with.get(pod["metadata"]["uid"], {}).items():
                if source.entries(self.storage.objects) not in (entries, None):
                    yield workload_of(pod) or place, source

    def pods_of(self, owner: Json) -> dict[Place, Json]:
        places = self.storage.dependents(owner["metadata"]["uid"])
        return {each: self.storage.objects[each] for each in places if each.resource == PODS}

    def make(self, place: Place, kind: str, metadata: Json, spec: Json) -> None:
        metadata = {k: v for k, v in metadata.items() if v} | self.storage.new_metadata(place)
        self.made.add(metadata["uid"])
        head = {"apiVersion": place.resource.rpartition("/")[0], "kind": kind, "metadata": metadata}
        status = {"replicas": 0} if place.resource == REPLICA_SETS else {"phase": "Pending"}
        document = clone(head | {"spec": spec, "status": status})
        builtin_defaults.complete(kind, document, None)  # Or a patch would seem to change its spec.
        self.storage.put(place, document)

    def make_pod(self, owner: Json, name: str, labels: Json, spec: Json) -> None:
        """`labels` and `spec` are added to those of the owner's template."""
        template = owner["spec"]["template"]
        metadata = {
            "labels": template["metadata"].get("labels", {}) | labels,
            "annotations": template["metadata"].get("annotations"),
            "ownerReferences": [reference_to(owner)],
            "generation": 1,
        }
        place = Place(PODS, owner["metadata"]["namespace"], name)
        added = {name: value for name, value in spec.items() if value}
        self.make(place, "Pod", metadata, template["spec"] | added)

    def pod_name(self, owner: Json) -> str:
        names = owner["metadata"]
        return self.storage.new_name(PODS, names["namespace"], f"{names['name']}-")

    def set_status(self, place: Place, status: Json) -> None:
        """A condition keeps its time while its status stays the same."""
        document = self.storage.objects[place]
        before = document.get("status", {}).get("conditions", ())
        since = {(x["type"], x["status"]): x.get("lastTransitionTime") for x in before}
        for each in status.get("conditions", ()):
            earlier = since.get((each["type"], each["status"]))
            each["lastTransitionTime"] = earlier or self.storage.now()
        self.storage.put(place, document | {"status": status})

    def patch(self, place: Place, patch: Json) -> None:
        self.storage.put(place, patched(self.storage.objects[place], patch))


def workload_of(pod: Json) -> Place | None:
    """For a Pod of a Deployment's ReplicaSet, and for that ReplicaSet, it is the Deployment."""
    owner, names = children.controller_of(pod), pod["metadata"]
    if not (owner and (resource := OWNERS_OF_PODS.get((owner["apiVersion"], owner["kind"])))):
        return None
    suffix = f"-{names.get('labels', {}).get(TEMPLATE_HASH)}"
    if resource == REPLICA_SETS and owner["name"].endswith(suffix):
        return Place(DEPLOYMENTS, names["namespace"], owner["name"].removesuffix(suffix))
    return Place(resource, names.get("namespace", ""), owner["name"])


def reference_to(owner: Json) -> Json:
    names = {name: owner["metadata"][name] for name in ("name", "uid")}
    head = {name: owner[name] for name in ("apiVersion", "kind")}
    return head | names | {"controller": True, "blockOwnerDeletion": True}


def revision_of(workload: Json) -> str:
    template = orjson.dumps(workload["spec"]["template"], option=orjson.OPT_SORT_KEYS).decode()
    return hashlib.sha256(template.encode()).hexdigest()[:10]


def is_deleted(document: Json) -> bool:
    return "deletionTimestamp" in document["metadata"]


def is_ready(pod: Json) -> bool:
    conditions = pod["status"].get("conditions", ())
    is_up = any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
    return is_up and not is_deleted(pod)


def condition(type: str, holds: bool, reason: str = "") -> Json:
    return {"type": type, "status": str(holds)} | ({"reason": reason} if reason else {})


def without_zeros(**counts: int) -> Json:
    return {name: count for name, count in counts.items() if count}
