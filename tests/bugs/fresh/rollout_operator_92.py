"""A refused scale-down counts as done and ends the reconcile, so outdated Pods are never rolled."""

from wakeline import ApiError, Conflict, Context, Controller, Denied, Matching, Poll, testing
from wakeline.kinds import Pod, StatefulSet

REPORT = "https://github.com/grafana/rollout-operator/pull/92"
GROUP = "rollout.example.com/group"
LEADER = "rollout.example.com/leader"
PROTECTED = "rollout.example.com/no-downscale"


def zone(name: str, replicas: int = 2, image: str = "store:1", labels: dict | None = None) -> dict:
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name, "labels": {GROUP: "store"} | (labels or {})},
        "spec": {
            "replicas": replicas,
            "serviceName": name,
            "updateStrategy": {"type": "OnDelete"},
            "selector": {"matchLabels": {"zone": name}},
            "template": {
                "metadata": {"labels": {"zone": name}},
                "spec": {"containers": [{"name": "store", "image": image}]},
            },
        },
    }


SAMPLES = [zone("zone-a"), zone("zone-b", labels={LEADER: "zone-a"})]


def ready(pod: Pod) -> bool:
    conditions = (pod.status and pod.status.conditions) or []
    return any(each.type == "Ready" and each.status == "True" for each in conditions)


async def roll(member: StatefulSet, ctx: Context) -> Poll | None:
    status, space = member.status, member.metadata.namespace
    if not status or status.observed_generation != member.metadata.generation:
        return None
    found = await ctx.list(Pod, namespace=space, selector=member.spec.selector, fresh=True)
    pods = [pod for pod in found if pod.is_owned_by(member)]
    revision = status.update_revision
    old = [pod for pod in pods if pod.metadata.labels.get("controller-revision-hash") != revision]
    if not old:
        return None
    if not any(pod.metadata.deletion_timestamp for pod in pods):
        if broken := [pod for pod in old if not ready(pod)]:
            await ctx.delete(broken[0])
        elif len(pods) == member.spec.replicas and all(map(ready, pods)):
            await ctx.delete(old[-1])
    return Poll(after=10, pending=True)


def make(fixed: bool) -> Controller:
    members = Controller(StatefulSet, name="rollout", writes=[StatefulSet, Pod])
    members.watches(StatefulSet, lambda leader: Matching(labels={LEADER: leader.metadata.name}))

    @members.validate
    def protect(member: StatefulSet, old: StatefulSet | None) -> None:
        if old and PROTECTED in member.metadata.labels and member.spec.replicas < old.spec.replicas:
            raise Denied("this StatefulSet may not shrink")

    @members.reconcile
    async def reconcile(member: StatefulSet, ctx: Context) -> Poll | None:
        labels, retry = member.metadata.labels, None
        if GROUP not in labels:
            return None
        leader = await ctx.get(StatefulSet, labels[LEADER]) if labels.get(LEADER) else None
        leads = leader and not leader.metadata.labels.get(LEADER)
        if leads and leader.spec.replicas != member.spec.replicas:
            scaled = True
            try:
                await ctx.patch(member, {"spec": {"replicas": leader.spec.replicas}})
            except Conflict:
                raise
            except ApiError as error:
                ctx.log(f"cannot follow the leader: {error}")
                retry, scaled = Poll(after=60), not fixed
            if scaled:
                return retry
        return await roll(member, ctx) or retry

    return members


def check(*controllers) -> None:
    labels = {LEADER: "zone-a", PROTECTED: "true"}
    steps = [
        zone("zone-a"),
        zone("zone-b", labels=labels),
        zone("zone-a", replicas=1),
        zone("zone-b", image="store:2", labels=labels),
    ]
    ending = testing.simulate(steps, *controllers)
    assert ending.get(StatefulSet, "zone-b").spec.replicas == 2
    assert ending.get(Pod, "zone-b-0").spec.containers[0].image == "store:2"
