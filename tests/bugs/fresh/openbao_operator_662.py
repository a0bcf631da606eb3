"""A step that succeeds and asks to run again returns before the last error is cleared."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Model,
    Poll,
    ReconcileError,
    Resource,
    Status,
    query,
    testing,
)
from wakeline.kinds import Secret

REPORT = "https://github.com/dc-tec/openbao-operator/pull/662"
SAMPLES = [
    {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "storage"},
        "stringData": {"token": "sample-token"},
    },
    {
        "apiVersion": "safes.example.com/v1",
        "kind": "Safe",
        "metadata": {"name": "main"},
        "spec": {"backup": {"bucket": "backups", "secretName": "storage"}},
    },
]


class Backup(Model):
    bucket: str = Field(min_length=1)
    secret_name: str = Field(pattern=r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", max_length=63)


class SafeSpec(Model):
    backup: Backup | None = None


class SafeStatus(Status):
    backups: int | None = None
    last_error: str | None = None


class Safe(Resource, group="safes.example.com", version="v1"):
    spec: SafeSpec
    status: SafeStatus


class Storage:
    @query
    async def count(self, bucket: str) -> int: ...


class FakeStorage:
    def count(self, bucket: str) -> int:
        return 3


async def observe_backups(safe: Safe, ctx: Context) -> Poll | None:
    safe.status.backups = None
    if not (backup := safe.spec.backup):
        return None
    if not await ctx.get(Secret, backup.secret_name):
        raise ReconcileError(f"the Secret {backup.secret_name} is missing")
    safe.status.backups = await ctx.service(Storage).count(backup.bucket)
    return Poll(after=300)


def make(fixed: bool) -> Controller:
    safes = Controller(Safe, services={Storage: Storage()}, fakes={Storage: FakeStorage})
    safes.watches(Secret, named_by="spec.backup.secretName")

    @safes.reconcile
    async def reconcile(safe: Safe, ctx: Context) -> Poll | None:
        try:
            again = await observe_backups(safe, ctx)
        except ReconcileError as error:
            safe.status.last_error, again = str(error), Poll(after=60)
        else:
            if fixed or again is None:
                safe.status.last_error = None
        error = safe.status.last_error
        ctx.set_condition("Ready", not error, "Degraded" if error else "Healthy", error or "")
        return again

    return safes


def check(*controllers) -> None:
    status = testing.simulate(SAMPLES[::-1], *controllers).get(Safe, "main").status
    assert status.backups == 3
    assert status.last_error is None
