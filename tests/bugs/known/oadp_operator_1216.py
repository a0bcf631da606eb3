"""An empty credential name or key is checked as the default, but is passed on empty."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import Secret

REPORT = "https://github.com/openshift/oadp-operator/pull/1216"
API = {"apiVersion": "oadp.example.com/v1", "kind": "DataProtection"}
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "cloud-credentials"}}
SPEC = {"bucket": "backups", "credential": {"name": "cloud-credentials", "key": "cloud"}}
SAMPLES = [
    SECRET | {"stringData": {"cloud": "placeholder-profile"}},
    API | {"metadata": {"name": "velero"}, "spec": SPEC},
]
StorageLocation = Resource.untyped("velero.io/v1", "BackupStorageLocation")


class Credential(Model):
    name: str = Field(default="", pattern=r"^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$")
    key: str


class ProtectionSpec(Model):
    bucket: str = Field(min_length=1)
    credential: Credential | None = None


class DataProtection(Resource, group="oadp.example.com", version="v1"):
    spec: ProtectionSpec
    status: Status


def make(fixed: bool) -> Controller:
    controller = Controller(DataProtection, owns=[StorageLocation])
    controller.watches(Secret)

    @controller.reconcile
    async def reconcile(app: DataProtection, ctx: Context) -> None:
        default = Credential(name="cloud-credentials", key="cloud")
        given = app.spec.credential or default
        if fixed and not (given.name and given.key):
            raise ReconcileError("a credential needs both a name and a key")
        name, key = given.name or default.name, given.key or default.key
        secret = await ctx.get(Secret, name)
        if secret is None or not (secret.data or {}).get(key):
            raise ReconcileError(f"there is no Secret {name} with the key {key}")
        credential = {"name": given.name, "key": given.key}
        spec = {"objectStorage": {"bucket": app.spec.bucket}, "credential": credential}
        await ctx.ensure(StorageLocation(metadata=Metadata(name=app.metadata.name), spec=spec))
        ctx.set_condition("Ready", True, "Complete")

    return controller


def check(*controllers) -> None:
    spec = SPEC | {"credential": {"name": "cloud-credentials", "key": ""}}
    ending = testing.simulate([SAMPLES[0], SAMPLES[1] | {"spec": spec}], *controllers)
    assert ending.all(StorageLocation) == []
