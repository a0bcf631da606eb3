"""After a failure, the status stays failed if the next success finds the Secret unchanged."""

from base64 import b64encode
from hashlib import sha256

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    ReconcileError,
    Resource,
    Sensitive,
    Status,
    describe,
    query,
    testing,
)
from wakeline.kinds import Secret

REPORT = "https://github.com/ricoberger/vault-secrets-operator/pull/276"
SAMPLES = [
    {
        "apiVersion": "vault.example.com/v1",
        "kind": "VaultSecret",
        "metadata": {"name": "login"},
        "spec": {"path": "kv/login"},
    }
]


class VaultSecretSpec(Model):
    path: str = Field(min_length=1)


class VaultSecret(Resource, group="vault.example.com", version="v1"):
    spec: VaultSecretSpec
    status: Status


class Vault:
    @query
    async def read(self, path: str) -> Sensitive[str | None]: ...


class FakeVault:
    async def read(self, path: str) -> str | None:
        return sha256(path.encode()).hexdigest() if path.startswith("kv/") else None

    def inventory(self) -> list[str]:
        return []


def make(fixed: bool) -> Controller:
    controller = Controller(
        VaultSecret, owns=[Secret], services={Vault: Vault()}, fakes={Vault: FakeVault}
    )

    @controller.reconcile
    async def reconcile(wanted: VaultSecret, ctx: Context) -> Poll:
        value = await ctx.service(Vault).read(wanted.spec.path)
        if value is None:
            raise ReconcileError(f"Vault has nothing at {wanted.spec.path}")
        data = {"value": b64encode(value.encode()).decode()}
        if fixed or [each.data for each in await ctx.children(Secret)] != [data]:
            await ctx.ensure(Secret(metadata=Metadata(name=wanted.metadata.name), data=data))
            ctx.set_condition("Ready", True, "Synced")
        return Poll(after=600)

    @controller.on_error
    async def report(wanted: VaultSecret, error: Exception, ctx: Context) -> None:
        ctx.set_condition("Ready", False, "SyncFailed", describe(error))

    return controller


def check(*controllers) -> None:
    mistyped = SAMPLES[0] | {"spec": {"path": "vk/login"}}
    ending = testing.simulate([*SAMPLES, mistyped, *SAMPLES], *controllers)
    conditions = ending.get(VaultSecret, "login").status.conditions
    assert [each.reason for each in conditions] == ["Synced"]
