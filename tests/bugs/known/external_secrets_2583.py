"""A failed read of the ExternalSecret is only logged, so nothing retries or refreshes it."""

from pydantic import Field

from wakeline import (
    ApiError,
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    ReconcileError,
    Resource,
    Sensitive,
    Status,
    query,
    testing,
)
from wakeline.kinds import Secret

REPORT = "https://github.com/external-secrets/external-secrets/pull/2583"
EXTERNAL = {
    "apiVersion": "secrets.example.com/v1",
    "kind": "ExternalSecret",
    "metadata": {"name": "database"},
    "spec": {"remoteKey": "database/password", "refreshSeconds": 3600},
}
SAMPLES = [EXTERNAL]


class ExternalSecretSpec(Model):
    remote_key: str = Field(min_length=1)
    refresh_seconds: int = Field(default=3600, ge=60, le=86400)


class ExternalSecret(Resource, group="secrets.example.com", version="v1"):
    spec: ExternalSecretSpec
    status: Status


class Vault:
    @query
    async def read(self, key: str) -> Sensitive[str] | None: ...


class FakeVault:
    def __init__(self) -> None:
        self.values = {"database/password": "first-example", "mail/password": "second-example"}

    async def read(self, key: str) -> str | None:
        return self.values.get(key)

    def inventory(self) -> list[str]:
        return sorted(self.values)


def make(fixed: bool) -> Controller:
    externals = Controller(
        ExternalSecret, owns=[Secret], services={Vault: Vault()}, fakes={Vault: FakeVault}
    )

    @externals.reconcile
    async def reconcile(external: ExternalSecret, ctx: Context) -> Poll | None:
        name = external.metadata.name
        try:
            latest = await ctx.get(ExternalSecret, name, fresh=True)
        except ApiError as error:
            ctx.log(f"cannot read the ExternalSecret: {error}")
            if fixed:
                raise
            return None
        if latest is None:
            return None
        value = await ctx.service(Vault).read(latest.spec.remote_key)
        if value is None:
            raise ReconcileError(f"the store has no {latest.spec.remote_key}")
        await ctx.ensure(Secret(metadata=Metadata(name=name), string_data={"value": value}))
        ctx.set_condition("Ready", True, "Synced")
        return Poll(after=latest.spec.refresh_seconds)

    return externals


def check(*controllers) -> None:
    ending = testing.simulate(SAMPLES, *controllers, faults="read-error:1")
    assert ending.get(Secret, "database")
