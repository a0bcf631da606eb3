"""While no agent runs, the status always seems to have changed, and each reconcile rewrites it."""

from kubernetes import client
from pydantic import AwareDatetime, Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, testing
from wakeline.kinds import Deployment, Pod

REPORT = "https://github.com/Dynatrace/dynatrace-oneagent-operator/pull/137"
SAMPLE = {
    "apiVersion": "dynatrace-oneagent.example.com/v1",
    "kind": "OneAgent",
    "metadata": {"name": "demo"},
    "spec": {"image": "oneagent:1.0", "replicas": 2},
}
SAMPLES = [SAMPLE]


class OneAgentSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)


class OneAgentStatus(Status):
    instances: list[str] | None = None
    updated_at: AwareDatetime | None = None


class OneAgent(Resource, group="dynatrace-oneagent.example.com", version="v1"):
    spec: OneAgentSpec
    status: OneAgentStatus


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"dynatrace-oneagent.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    return {
        "replicas": replicas,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


def make(fixed: bool) -> Controller:
    controller = Controller(OneAgent, owns=[Deployment])

    def agent_of(pod: Pod) -> list[str]:
        return [pod.metadata.labels["dynatrace-oneagent.example.com/instance"]]

    controller.watches(Pod, agent_of, selector="dynatrace-oneagent.example.com/instance")

    @controller.reconcile
    async def reconcile(obj: OneAgent, ctx: Context) -> Poll:
        name, spec = obj.metadata.name, obj.spec
        await ctx.ensure(
            Deployment(
                metadata=Metadata(name=name),
                spec=client.V1DeploymentSpec(**workload(name, spec.image, spec.replicas)),
            )
        )
        pods = await ctx.list(
            Pod,
            namespace=obj.metadata.namespace,
            labels={"dynatrace-oneagent.example.com/instance": name},
        )
        running = sorted(pod.metadata.name for pod in pods if pod.status.phase == "Running")
        known = (obj.status.instances or []) if fixed else obj.status.instances
        if known != running:
            obj.status.instances = running or None
            obj.status.updated_at = ctx.now()
        ctx.set_condition("Ready", True, "Applied")
        return Poll(after=1800)

    return controller


def check(*controllers: Controller) -> None:
    steps = [SAMPLE, SAMPLE | {"spec": SAMPLE["spec"] | {"replicas": 0}}]
    early, late = (testing.simulate(steps, *controllers, until=end) for end in ("10m", "2h"))
    assert (
        early.get(OneAgent, "demo").status.updated_at
        == late.get(OneAgent, "demo").status.updated_at
    )
