"""After meeting someone else's Secret, the operator never tries again, even once that is gone."""

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, testing
from wakeline.kinds import Secret

REPORT = "https://github.com/isindir/sops-secrets-operator/issues/65"
SAMPLES = [
    {
        "apiVersion": "sops.example.com/v1",
        "kind": "SopsSecret",
        "metadata": {"name": "login"},
        "spec": {"cipher": "terces-pot"},
    }
]


class SopsSpec(Model):
    cipher: str


class SopsSecret(Resource, group="sops.example.com", version="v1"):
    spec: SopsSpec
    status: Status


def make(fixed: bool) -> Controller:
    secrets = Controller(SopsSecret, owns=[Secret])

    @secrets.reconcile
    async def decrypt(sops: SopsSecret, ctx: Context) -> Poll | None:
        found = await ctx.get(Secret, sops.metadata.name, fresh=True)
        if found and not found.is_owned_by(sops):
            ctx.set_condition("Ready", False, "NotOwned", "someone else has made the Secret")
            return Poll(after=30) if fixed else None
        await ctx.ensure(
            Secret(
                metadata=Metadata(name=sops.metadata.name),
                string_data={"value": sops.spec.cipher[::-1]},
            )
        )
        ctx.set_condition("Ready", True, "Decrypted")
        return None

    return secrets


def check(*controllers) -> None:
    other = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "login"},
        "stringData": {"old": "by-hand"},
    }
    assert testing.simulate([other, *SAMPLES, testing.deleted(other)], *controllers).get(
        Secret, "login"
    )
