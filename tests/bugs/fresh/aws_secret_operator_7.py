"""The Secret is looked for among Pods, so each update becomes a create that is refused."""

from base64 import b64encode

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Sensitive,
    Status,
    query,
    testing,
)
from wakeline.kinds import Pod, Secret

REPORT = "https://github.com/mumoshu/aws-secret-operator/issues/7"
SAMPLES = [
    {
        "apiVersion": "secrets.example.com/v1",
        "kind": "CloudSecret",
        "metadata": {"name": "login"},
        "spec": {"secretId": "prod/db", "versionId": "v1"},
    }
]


class CloudSecretSpec(Model):
    secret_id: str = Field(min_length=1)
    version_id: str = Field(min_length=1)


class CloudSecret(Resource, group="secrets.example.com", version="v1"):
    spec: CloudSecretSpec
    status: Status


class Manager:
    @query
    async def read(self, secret: str, version: str) -> Sensitive[str]: ...


class FakeManager:
    def read(self, secret: str, version: str) -> str:
        return f"content of {secret} at {version}"


def make(fixed: bool) -> Controller:
    secrets = Controller(
        CloudSecret,
        owns=[Secret],
        reads=[Pod],
        services={Manager: Manager()},
        fakes={Manager: FakeManager},
    )

    @secrets.reconcile
    async def reconcile(source: CloudSecret, ctx: Context) -> None:
        name = source.metadata.name
        value = await ctx.service(Manager).read(source.spec.secret_id, source.spec.version_id)
        data = {"value": b64encode(value.encode()).decode()}
        wanted = Secret(metadata=Metadata(name=name), data=data)
        if await ctx.get(Secret if fixed else Pod, name, fresh=True) is None:
            await ctx.create(wanted)
        await ctx.ensure(wanted)
        ctx.set_condition("Ready", True, "Synced")

    return secrets


def check(*controllers) -> None:
    newer = SAMPLES[0] | {"spec": {"secretId": "prod/db", "versionId": "v2"}}
    ending = testing.simulate([*SAMPLES, newer], *controllers, allow_failure=True)
    assert ending.get(Secret, "login").text("value") == "content of prod/db at v2"
