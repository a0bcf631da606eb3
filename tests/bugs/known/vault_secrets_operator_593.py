"""An edit of a SecretTransformation does not reach the PKI Secrets that refer to it."""

import re
from base64 import b64encode

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    ReconcileError,
    Requeue,
    Resource,
    Status,
    query,
    testing,
)
from wakeline.kinds import Secret

REPORT = "https://github.com/hashicorp/vault-secrets-operator/pull/593"
SAMPLE = {"apiVersion": "hashicorp.com/v1", "kind": "PKISecret", "metadata": {"name": "web"}}
SAMPLES = [SAMPLE | {"spec": {"commonName": "web.example.com"}}]


class TransformationSpec(Model):
    key: str = Field(pattern="^[a-z][a-z0-9.]{0,62}$")


class SecretTransformation(Resource, group="hashicorp.com", version="v1"):
    spec: TransformationSpec


class PKISpec(Model):
    common_name: str = Field(min_length=1)
    transformation_ref: str | None = Field(default=None, pattern="^[a-z]([a-z0-9-]*[a-z0-9])?$")


class PKISecret(Resource, group="hashicorp.com", version="v1"):
    spec: PKISpec
    status: Status


class Vault:
    @query
    async def current_certificate(self, common_name: str) -> str:
        return f"certificate of {common_name}"

    def inventory(self) -> list[str]:
        return []


def make(fixed: bool) -> Controller:
    secrets = Controller(
        PKISecret,
        owns=[Secret],
        reads=[SecretTransformation],
        services={Vault: Vault()},
        fakes={Vault: Vault},
    )
    if fixed:
        secrets.watches(SecretTransformation, named_by="spec.transformationRef")

    @secrets.reconcile
    async def reconcile(pki: PKISecret, ctx: Context) -> Requeue:
        key = "certificate"
        if name := pki.spec.transformation_ref:
            transformation = await ctx.get(SecretTransformation, name)
            if transformation is None:
                raise ReconcileError(f"there is no SecretTransformation {name}")
            key = transformation.spec.key
        certificate = await ctx.service(Vault).current_certificate(pki.spec.common_name)
        data = {key: b64encode(certificate.encode()).decode()}
        await ctx.ensure(Secret(metadata=Metadata(name=pki.metadata.name), data=data))
        ctx.set_condition("Ready", True, "Synced")
        return Requeue(after=24 * 3600)  # It may have been renewed by then.

    return secrets


def check(*controllers) -> None:
    first = SAMPLE | {"kind": "SecretTransformation", "spec": {"key": "tls.crt"}}
    pki = SAMPLE | {"spec": {"commonName": "web.example.com", "transformationRef": "web"}}
    steps = [first, pki, first | {"spec": {"key": "cert.pem"}}]
    ending = testing.simulate(steps, *controllers, until="10m")
    # The daily timer mends it in the end, so what counts is when the Secret changes.
    assert re.search(r"00:00:2[0-9.]+ +Secret default/web changed", str(ending))
