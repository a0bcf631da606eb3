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

_ADMINISTRATORS_PATIENCE = 60


def sync(world: World, place: Place, stateful_set: Json) -> float | None:
    revision, before = f"{place.name}-{revision_of(stateful_set)}", stateful_set["status"]
    world.templates[revision] = stateful_set["spec"]["template"]
    current = before.get("currentRevision", revision)
    (syncing := _Sync(world, place, stateful_set, revision, current)).act()
    wait = syncing.unblock() if world.has_administrator else None
    pods = world.pods_of(stateful_set).values()
    live = [_revision(pod) for pod in pods if not is_deleted(pod)]
    ready, spec = sum(map(is_ready, pods)), stateful_set["spec"]
    if spec["updateStrategy"]["type"] == "RollingUpdate":
        is_rolled_out = live.count(revision) == ready == len(pods) == spec["replicas"]
        current = revision if is_rolled_out else current
    status = without_zeros(
        observedGeneration=stateful_set["metadata"]["generation"],
        readyReplicas=ready,
        currentReplicas=live.count(current),
        updatedReplicas=live.count(revision),
    )
    status |= {"replicas": len(pods), "availableReplicas": ready, "collisionCount": 0}
    world.set_status(place, status | {"currentRevision": current, "updateRevision": revision})
    return wait


class _Sync:
    def __init__(
        self, world: World, place: Place, stateful_set: Json, revision: str, current: str
    ) -> None:
        self._world = world
        self._place = place
        self._set = stateful_set
        self._spec = stateful_set["spec"]
        self._revision = revision
        self._current = current
        self._partition = self._spec["updateStrategy"].get("rollingUpdate", {}).get("partition", 0)
        self._pods = {
            int(ordinal): pod
            for each, pod in world.pods_of(stateful_set).items()
            if (ordinal := each.name.rpartition("-")[2]).isdecimal()
        }

    def act(self) -> None:
        wanted = range(self._spec["replicas"])
        surplus = sorted((each for each in self._pods if each not in wanted), reverse=True)
        is_ordered = self._spec["podManagementPolicy"] == "OrderedReady"
        for ordinal in self._pods:
            self._own_claims(ordinal, is_surplus=ordinal in surplus)
        for ordinal in wanted:
            if not self._is_ready(ordinal):
                self._start(ordinal)
                if is_ordered:
                    return
        for ordinal in surplus:
            # Of several that are not ready, only the first may go.
            unready = [each for each in surplus if not self._is_ready(each)]
            if not is_ordered or self._is_ready(ordinal) or ordinal == min(unready):
                self._world.storage.delete(self._pod(ordinal))
            if is_ordered:
                return
        for ordinal in reversed(wanted[self._partition :]):
            if ordinal in self._outdated():
                self._world.storage.delete(self._pod(ordinal))
            if ordinal in self._outdated() or not self._is_ready(ordinal):
                return

    def unblock(self) -> float | None:
        """Kubernetes itself would wait for ever for an outdated Pod that is not ready."""
        world, wait = self._world, None
        for ordinal in self._outdated():
            if is_ready(self._pods[ordinal]) or is_deleted(self._pods[ordinal]):
                world.blocked_since.pop(self._pod(ordinal), None)
                continue
            since = world.blocked_since.setdefault(self._pod(ordinal), world.storage.now())
            if (left := _ADMINISTRATORS_PATIENCE + world.seconds_until(since)) > 0:
                wait = left
            else:
                del world.blocked_since[self._pod(ordinal)]
                world.storage.delete(self._pod(ordinal))
        return wait

    def _outdated(self) -> list[int]:
        if self._spec["updateStrategy"]["type"] == "OnDelete":
            return []
        pods = sorted(self._pods.items())
        return [n for n, pod in pods if n >= self._partition and _revision(pod) != self._revision]

    def _is_ready(self, ordinal: int) -> bool:
        return ordinal in self._pods and is_ready(self._pods[ordinal])

    def _start(self, ordinal: int) -> None:
        objects, pod = self._world.storage.objects, self._pod(ordinal)
        revision = self._current if ordinal < self._partition else self._revision
        of_pod = self._world.templates.get(revision) or self._spec["template"]
        volumes = list(of_pod["spec"].get("volumes", ()))
        for template, claim in self._claims(ordinal):
            if claim not in objects:
                self._make_claim(claim, template)
            source = {"persistentVolumeClaim": {"claimName": claim.name}}
            volumes.append({"name": template["metadata"].get("name")} | source)
        if pod not in objects:
            labels = {REVISION: revision, "statefulset.kubernetes.io/pod-name": pod.name}
            labels["apps.kubernetes.io/pod-index"] = str(ordinal)
            spec: Json = {"hostname": pod.name, "subdomain": self._spec["serviceName"]}
            owner = self._set | {"spec": {"template": of_pod}}
            self._world.make_pod(owner, pod.name, labels, spec | {"volumes": volumes})

    def _own_claims(self, ordinal: int, *, is_surplus: bool) -> None:
        """A claim goes with its owner, and the retention policy says who that is."""
        policy, objects = (
            self._spec["persistentVolumeClaimRetentionPolicy"],
            self._world.storage.objects,
        )
        owners = [reference_to(self._set)] * (policy["whenDeleted"] == "Delete")
        if is_surplus and policy["whenScaled"] == "Delete":
            owners = [reference_to(self._pods[ordinal])]
        ours = {each["metadata"]["uid"] for each in (self._set, self._pods[ordinal])}
        for _, claim in self._claims(ordinal):
            before = (
                objects[claim]["metadata"].get("ownerReferences", []) if claim in objects else None
            )
            others = [each for each in before or () if each["uid"] not in ours]
            is_anothers = any(each.get("controller") for each in others)
            if before not in (None, [*others, *owners]) and not is_anothers:
                self._world.patch(
                    claim, {"metadata": {"ownerReferences": [*others, *owners] or None}}
                )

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
