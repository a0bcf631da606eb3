"""A Secret that the app uses but does not own is taken for a leftover, and deleted."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Secret

REPORT = "https://github.com/kiegroup/kie-cloud-operator/pull/268"
SAMPLES = [
    {
        "apiVersion": "kie.example.com/v1",
        "kind": "KieApp",
        "metadata": {"name": "trial"},
        "spec": {},
    }
]


class KieSpec(Model):
    keystore_secret: str | None = Field(default=None, pattern=r"^[a-z][a-z0-9]*$", max_length=63)
    """The user's own keystore. Without one, the operator makes one."""


class KieApp(Resource, group="kie.example.com", version="v1"):
    spec: KieSpec
    status: Status


def make(fixed: bool) -> Controller:
    apps = Controller(KieApp, owns=[Secret])

    @apps.reconcile
    async def reconcile(app: KieApp, ctx: Context) -> None:
        if app.spec.keystore_secret is None:
            name = f"{app.metadata.name}-keystore"
            stored = await ctx.get(Secret, name)
            password = (stored and stored.text("password")) or await ctx.password()
            await ctx.ensure(
                Secret(metadata=Metadata(name=name), string_data={"password": password})
            )
        elif not fixed and (used := await ctx.get(Secret, app.spec.keystore_secret)):
            await ctx.delete(used)  # It is in use, and not among those that were asked for.
        await ctx.prune()

    return apps


def check(*controllers) -> None:
    own = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "mine"},
        "stringData": {"password": "changeit"},
    }
    assert testing.simulate(
        [own, SAMPLES[0] | {"spec": {"keystoreSecret": "mine"}}], *controllers
    ).get(Secret, "mine")
