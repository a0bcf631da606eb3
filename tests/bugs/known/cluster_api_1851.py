"""A Machine that refers to its bootstrap config by an older API version never wakes that config."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Secret

REPORT = "https://github.com/kubernetes-sigs/cluster-api/pull/1851"
GROUP = "bootstrap.example.com"
CONFIG = {
    "apiVersion": f"{GROUP}/v1alpha3",
    "kind": "KubeadmConfig",
    "metadata": {"name": "worker"},
    "spec": {"maxPods": 110},
}
REFERENCE = {"apiVersion": f"{GROUP}/v1alpha3", "kind": "KubeadmConfig", "name": "worker"}
MACHINE = {
    "apiVersion": "cluster.example.com/v1alpha3",
    "kind": "Machine",
    "metadata": {"name": "worker-0"},
    "spec": {"version": "v1.16.3", "configRef": REFERENCE},
}
SAMPLES = [CONFIG, MACHINE]


class Reference(Model):
    api_version: str
    kind: str
    name: str


class MachineSpec(Model):
    version: str
    config_ref: Reference | None = None


class Machine(Resource, group="cluster.example.com", version="v1alpha3"):
    spec: MachineSpec


class ConfigSpec(Model):
    max_pods: int = Field(default=110, ge=1)


class KubeadmConfig(Resource, group=GROUP, version="v1alpha3"):
    spec: ConfigSpec
    status: Status


def config_of(machine: Machine) -> list[str]:
    ref = machine.spec.config_ref
    is_ours = ref and (ref.api_version.partition("/")[0], ref.kind) == (GROUP, "KubeadmConfig")
    return [ref.name] if is_ours else []


def current_config_of(machine: Machine) -> list[str]:
    ref = machine.spec.config_ref
    return config_of(machine) if ref and ref.api_version == f"{GROUP}/v1alpha3" else []


def make(fixed: bool) -> Controller:
    configs = Controller(KubeadmConfig, owns=[Secret])
    configs.watches(Machine, config_of if fixed else current_config_of)

    @configs.reconcile
    async def reconcile(config: KubeadmConfig, ctx: Context) -> None:
        name = config.metadata.name
        machines = await ctx.list(Machine, namespace=config.metadata.namespace)
        users = [each for each in machines if name in config_of(each)]
        if len(users) == 1:
            data = f"version: {users[0].spec.version}\nmaxPods: {config.spec.max_pods}\n"
            await ctx.ensure(Secret(metadata=Metadata(name=name), string_data={"value": data}))
            ctx.set_condition("Ready", True, "Generated")
        else:
            ctx.set_condition("Ready", False, "SeveralMachines" if users else "WaitingForMachine")
        await ctx.prune()

    return configs


def check(*controllers) -> None:
    older = REFERENCE | {"apiVersion": f"{GROUP}/v1alpha2"}
    machine = MACHINE | {"spec": MACHINE["spec"] | {"configRef": older}}
    assert testing.simulate([CONFIG, machine], *controllers).get(Secret, "worker")
