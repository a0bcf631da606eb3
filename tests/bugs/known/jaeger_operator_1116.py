"""With a Jaeger in another namespace too, the one beside the workload is not chosen."""

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/jaegertracing/jaeger-operator/issues/1116"
SAMPLES = [
    {"apiVersion": "trace.example.com/v1", "kind": "Jaeger", "metadata": {"name": "simplest"}},
    {
        "apiVersion": "trace.example.com/v1",
        "kind": "Workload",
        "metadata": {"name": "shop"},
        "spec": {"inject": True},
    },
]


class Jaeger(Resource, group="trace.example.com", version="v1"):
    status: Status


class WorkloadSpec(Model):
    inject: bool = True


class Workload(Resource, group="trace.example.com", version="v1"):
    spec: WorkloadSpec
    status: Status


def make(fixed: bool) -> Controller:
    workloads = Controller(Workload, owns=[ConfigMap])
    workloads.watches(Jaeger)

    @workloads.reconcile
    async def inject(workload: Workload, ctx: Context) -> None:
        here = workload.metadata.namespace
        found = await (ctx.list(Jaeger, namespace=here) if fixed else ctx.list(Jaeger))
        if (
            not fixed
            and len(found) == 1
            and found[0].metadata.namespace != workload.metadata.namespace
        ):
            found = []
        if workload.spec.inject and len(found) == 1:
            await ctx.ensure(
                ConfigMap(
                    metadata=Metadata(name=f"{workload.metadata.name}-agent"),
                    data={"collector": found[0].metadata.name},
                )
            )
        await ctx.prune()

    return workloads


def check(*controllers) -> None:
    far = SAMPLES[0] | {"metadata": {"name": "mesh", "namespace": "istio"}}
    assert testing.simulate([far, *SAMPLES], *controllers).get(ConfigMap, "shop-agent")
