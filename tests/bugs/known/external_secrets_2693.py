"""A failed write of the target Secret is swallowed, so the ExternalSecret reports success."""

from base64 import b64encode
from hashlib import sha256
from typing import Annotated

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    Resource,
    Sensitive,
    Status,
    query,
    testing,
)
from wakeline.kinds import Secret

REPORT = "https://github.com/external-secrets/external-secrets/pull/2693"
SAMPLES = [
    {
        "apiVersion": "secrets.example.com/v1",
        "kind": "ExternalSecret",
        "metadata": {"name": "login"},
        "spec": {"data": {"password": "shop/login"}},
    }
]
Key = Annotated[str, Field(pattern=r"^[a-zA-Z0-9][-_a-zA-Z0-9]*$", max_length=63)]


class ExternalSecretSpec(Model):
    data: dict[Key, str] = Field(min_length=1)
    """The provider's path for each key of the Secret."""
    refresh_minutes: int = Field(default=60, ge=1, le=1440)


class ExternalSecret(Resource, group="secrets.example.com", version="v1"):
    spec: ExternalSecretSpec
    status: Status


class Provider:
    @query
    async def read(self, path: str) -> Sensitive[str]: ...


class FakeProvider:
    async def read(self, path: str) -> str:
        return sha256(path.encode()).hexdigest()

    def inventory(self) -> list[str]:
        return []


def make(fixed: bool) -> Controller:
    controller = Controller(
        ExternalSecret,
        owns=[Secret],
        services={Provider: Provider()},
        fakes={Provider: FakeProvider},
    )

    @controller.reconcile
    async def reconcile(external: ExternalSecret, ctx: Context) -> Poll:
        data = {}
        for key, path in external.spec.data.items():
            data[key] = b64encode((await ctx.service(Provider).read(path)).encode()).decode()
        try:
            await ctx.ensure(Secret(metadata=Metadata(name=external.metadata.name), data=data))
        except Exception:
            if fixed:
                raise
        ctx.set_condition("Ready", True, "SecretSynced")
        return Poll(after=60 * external.spec.refresh_minutes)

    return controller


def check(*controllers) -> None:
    taken = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}
    ending = testing.simulate([taken, *SAMPLES], *controllers, allow_failure=True)
    conditions = ending.get(ExternalSecret, "login").status.conditions
    assert "SecretSynced" not in [each.reason for each in conditions], "nothing was written"
