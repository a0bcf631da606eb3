"""The user name is sent as the password, so a login fails unless the two are the same."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Model,
    Poll,
    ReconcileError,
    Resource,
    Sensitive,
    Status,
    query,
    testing,
)

REPORT = "https://github.com/openshift-telco/netconf-operator/issues/3"
SAMPLE = {
    "apiVersion": "netconf.example.com/v1",
    "kind": "MountPoint",
    "metadata": {"name": "demo"},
    "spec": {"target": "router.example.com", "username": "netconf", "password": "netconf"},
}
SAMPLES = [SAMPLE]


class MountPointSpec(Model):
    target: str = Field(min_length=1)
    username: str = Field(min_length=1)
    password: Sensitive[str]


class MountPoint(Resource, group="netconf.example.com", version="v1"):
    spec: MountPointSpec
    status: Status


class Devices:
    @query
    async def accepts(self, target: str, user: str, password: Sensitive[str]) -> bool: ...


class FakeDevices:
    async def accepts(self, target: str, user: str, password: str) -> bool:
        return (user, password) in {("netconf", "netconf"), ("admin", "long-secret")}


def make(fixed: bool) -> Controller:
    controller = Controller(MountPoint, services={Devices: Devices()}, fakes={Devices: FakeDevices})

    @controller.reconcile
    async def reconcile(obj: MountPoint, ctx: Context) -> Poll:
        spec = obj.spec
        password = spec.password if fixed else spec.username
        if not await ctx.service(Devices).accepts(spec.target, spec.username, password):
            raise ReconcileError("the device refused the login")
        ctx.set_condition("Ready", True, "Connected")
        return Poll(after=300)

    return controller


def check(*controllers: Controller) -> None:
    steps = [
        SAMPLE,
        SAMPLE | {"spec": SAMPLE["spec"] | {"username": "admin", "password": "long-secret"}},
    ]
    ending = testing.simulate(steps, *controllers)
    assert not ending.failures
