"""New alternative names get no new certificate until the old one is due for renewal."""

from datetime import timedelta
from hashlib import sha256

from pydantic import AwareDatetime, Field

from wakeline import Context, Controller, Metadata, Model, Requeue, Resource, Status, testing
from wakeline.kinds import Secret

REPORT = "https://github.com/hashicorp/vault-secrets-operator/issues/465"
SAMPLE = {"apiVersion": "hashicorp.com/v1", "kind": "PKISecret", "metadata": {"name": "web"}}
SAMPLES = [SAMPLE | {"spec": {"commonName": "web.example.com"}}]


class PKISpec(Model):
    common_name: str = Field(min_length=1)
    alt_names: list[str] = Field(default_factory=list)


class PKIStatus(Status):
    renew_at: AwareDatetime | None = None
    digest: str | None = None


class PKISecret(Resource, group="hashicorp.com", version="v1"):
    spec: PKISpec
    status: PKIStatus


class Vault:
    async def issue(self, names: list[str]) -> str:
        return f"certificate of {', '.join(names)}"

    def inventory(self) -> list[str]:
        return []


def digest(certificate: str) -> str:
    return sha256(certificate.encode()).hexdigest()


def make(fixed: bool) -> Controller:
    secrets = Controller(PKISecret, owns=[Secret], services={Vault: Vault()}, fakes={Vault: Vault})

    @secrets.reconcile
    async def reconcile(pki: PKISecret, ctx: Context) -> Requeue:
        stored = await ctx.get(Secret, pki.metadata.name)
        certificate = (stored and stored.text("certificate")) or ""
        is_due = pki.status.renew_at is None or pki.status.renew_at <= ctx.now()
        is_edited = fixed and pki.status.observed_generation != pki.metadata.generation
        if is_due or is_edited or digest(certificate) != pki.status.digest:
            names = [pki.spec.common_name, *pki.spec.alt_names]
            certificate = await ctx.service(Vault).issue(names)
            pki.status.digest = digest(certificate)
            pki.status.renew_at = ctx.now() + timedelta(days=60)
        named = Metadata(name=pki.metadata.name)
        await ctx.ensure(Secret(metadata=named, string_data={"certificate": certificate}))
        ctx.set_condition("Ready", True, "Synced")
        return Requeue(at=pki.status.renew_at)

    return secrets


def check(*controllers) -> None:
    edited = SAMPLE | {"spec": {"commonName": "web.example.com", "altNames": ["www.example.com"]}}
    ending = testing.simulate([*SAMPLES, edited], *controllers, until="1h")
    assert "www.example.com" in ending.get(Secret, "web").text("certificate")
