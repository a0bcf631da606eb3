"""A StatefulSet starts, stops and updates its Pods in order, and makes their claims."""

from wakeline._internal.objects.documents import Json
from wakeline.simulation.apiserver.builtin_defaults import CLAIM_PROTECTION
from wakeline.simulation.apiserver.storage import CLAIMS, PODS, Place
from wakeline.simulation.workloads.world import (
    World,
    is_deleted,
    is_ready,
    reference_to,
    revision_of,
    without_zeros,
)

REVISION = "controller-revision-hash"


def sync(world: World, place: Place, stateful_set: Json) -> None:
    revision = f"{place.name}-{revision_of(stateful_set)}"
    _Sync(world, place, stateful_set, revision).act()
    pods, before = world.pods_of(stateful_set).values(), stateful_set["status"]
    live = [_revision(pod) for pod in pods if not is_deleted(pod)]
    ready = sum(map(is_ready, pods))
    is_rolled_out = live.count(revision) == ready == len(pods)
    current = revision if is_rolled_out else before.get("currentRevision", revision)
    status = without_zeros(
        observedGeneration=stateful_set["metadata"]["generation"],
        readyReplicas=ready,
        currentReplicas=live.count(current),
        updatedReplicas=live.count(revision),
    )
    status |= {"replicas": len(pods), "availableReplicas": ready, "collisionCount": 0}
    world.set_status(place, status | {"currentRevision": current, "updateRevision": revision})


class _Sync:
    def __init__(self, world: World, place: Place, stateful_set: Json, revision: str) -> None:
        self._world = world
        self._place = place
        self._set = stateful_set
        self._spec = stateful_set["spec"]
        self._revision = revision
        self._pods = {
            int(ordinal): pod
            for each, pod in world.pods_of(stateful_set).items()
            if (ordinal := each.name.rpartition("-")[2]).isdecimal()
        }

    def act(self) -> None:
        wanted = range(self._spec["replicas"])
        surplus = sorted((each for each in self._pods if each not in wanted), reverse=True)
        is_ordered = self._spec["podManagementPolicy"] == "OrderedReady"
        for ordinal in self._outdated():
            # Kubernetes would wait for such a Pod for ever, whatever an operator did.
            if not is_ready(self._pods[ordinal]):
                self._world.storage.delete(self._pod(ordinal))
        for ordinal in wanted:
            if not self._is_ready(ordinal):
                self._start(ordinal)
                if is_ordered:
                    return
        for ordinal in surplus[:1] if is_ordered else surplus:
            self._stop(ordinal)
        if not surplus and all(map(self._is_ready, wanted)):
            for ordinal in self._outdated()[-1:]:
                self._world.storage.delete(self._pod(ordinal))

    def _outdated(self) -> list[int]:
        strategy = self._spec["updateStrategy"]
        if strategy["type"] == "OnDelete":
            return []
        first = strategy.get("rollingUpdate", {}).get("partition", 0)
        pods = sorted(self._pods.items())
        return [n for n, pod in pods if n >= first and _revision(pod) != self._revision]

    def _is_ready(self, ordinal: int) -> bool:
        return ordinal in self._pods and is_ready(self._pods[ordinal])

    def _start(self, ordinal: int) -> None:
        objects, pod = self._world.storage.objects, self._pod(ordinal)
        volumes = list(self._spec["template"]["spec"].get("volumes", ()))
        for template, claim in self._claims(ordinal):
            if claim not in objects:
                self._make_claim(claim, template)
            source = {"persistentVolumeClaim": {"claimName": claim.name}}
            volumes.append({"name": template["metadata"].get("name")} | source)
        if pod not in objects:
            labels = {REVISION: self._revision, "statefulset.kubernetes.io/pod-name": pod.name}
            labels["apps.kubernetes.io/pod-index"] = str(ordinal)
            spec: Json = {"hostname": pod.name, "subdomain": self._spec["serviceName"]}
            self._world.make_pod(self._set, pod.name, labels, spec | {"volumes": volumes})

    def _stop(self, ordinal: int) -> None:
        self._world.storage.delete(self._pod(ordinal))
        if self._spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete":
            for _, claim in self._claims(ordinal):
                self._world.storage.delete(claim)

    def _make_claim(self, place: Place, template: Json) -> None:
        given = template["metadata"]
        metadata = {
            "labels": given.get("labels", {}) | self._spec["selector"].get("matchLabels", {}),
            "annotations": given.get("annotations"),
            "finalizers": [CLAIM_PROTECTION],
        }
        if self._spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete":
            metadata["ownerReferences"] = [reference_to(self._set)]
        self._world.make(place, "PersistentVolumeClaim", metadata, template["spec"])

    def _pod(self, ordinal: int) -> Place:
        return Place(PODS, self._place.namespace, f"{self._place.name}-{ordinal}")

    def _claims(self, ordinal: int) -> list[tuple[Json, Place]]:
        """Each template, with the place of this Pod's claim."""
        pod = self._pod(ordinal)
        return [
            (each, Place(CLAIMS, pod.namespace, f"{each['metadata'].get('name')}-{pod.name}"))
            for each in self._spec.get("volumeClaimTemplates", ())
        ]


def _revision(pod: Json) -> str | None:
    revision: str | None = pod["metadata"].get("labels", {}).get(REVISION)
    return revision
