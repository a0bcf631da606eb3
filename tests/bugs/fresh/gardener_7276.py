"""Only the pass that copies new credentials tells the extension, so a restart loses the news."""

from hashlib import sha256

import orjson
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, testing
from wakeline.kinds import Secret

REPORT = "https://github.com/gardener/gardener/issues/7276"
ACCOUNT = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "account"}}
SAMPLES = [
    ACCOUNT | {"stringData": {"token": "first-token"}},
    {
        "apiVersion": "garden.example.com/v1",
        "kind": "BackupEntry",
        "metadata": {"name": "shoot"},
        "spec": {"secretName": "account"},
    },
]
REQUEST = "garden.example.com/reconcile-for"


class EntrySpec(Model):
    secret_name: str = Field(pattern=r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$")


class BackupEntry(Resource, group="garden.example.com", version="v1"):
    spec: EntrySpec
    status: Status


class ExtensionEntry(Resource, group="garden.example.com", version="v1"):
    spec: EntrySpec
    status: Status


def digest(secret: Secret | None) -> str | None:
    if secret is None:
        return None
    return sha256(orjson.dumps(secret.data or {}, option=orjson.OPT_SORT_KEYS)).hexdigest()


def make(fixed: bool) -> list[Controller]:
    entries = Controller(BackupEntry, owns=[Secret, ExtensionEntry])
    entries.watches(Secret, named_by="spec.secretName")
    extensions = Controller(ExtensionEntry, owns=[Secret])

    @entries.reconcile
    async def reconcile(entry: BackupEntry, ctx: Context) -> None:
        name, copy = entry.metadata.name, f"{entry.metadata.name}-seed"
        source = await ctx.get(Secret, entry.spec.secret_name)
        if source:
            changed = digest(await ctx.get(Secret, copy, fresh=True)) != digest(source)
            await ctx.ensure(Secret(metadata=Metadata(name=copy), data=source.data))
            extension = await ctx.get(ExtensionEntry, name)
            request = extension.metadata.annotations.get(REQUEST) if extension else None
            if changed or not request or (fixed and request != digest(source)):
                request = digest(source)
            named = Metadata(name=name, annotations={REQUEST: request})
            spec = EntrySpec(secret_name=copy)
            await ctx.ensure(ExtensionEntry(metadata=named, spec=spec, status=Status()))
        await ctx.prune()
        ctx.set_condition("Ready", bool(source), "Deployed" if source else "NoSecret")

    @extensions.reconcile
    async def extend(extension: ExtensionEntry, ctx: Context) -> Poll | None:
        # The extension reads the credentials again only when it has been asked to.
        name, request = (
            f"{extension.metadata.name}-etcd",
            extension.metadata.annotations.get(REQUEST),
        )
        secret = await ctx.get(Secret, name, fresh=True)
        if not secret or digest(secret) != request:
            secret = await ctx.get(Secret, extension.spec.secret_name, fresh=True)
        if secret:
            await ctx.ensure(Secret(metadata=Metadata(name=name), data=secret.data))
        done = bool(secret) and request in (None, digest(secret))
        ctx.set_condition("Ready", done, "Copied" if done else "Waiting")
        return None if done else Poll(after=5, pending=True)

    return [entries, extensions]


def check(*controllers) -> None:
    steps = [*SAMPLES, ACCOUNT | {"stringData": {"token": "second-token"}}]
    # One of these restarts comes just after the new credentials have been copied.
    for occasion in range(1, 9):
        ending = testing.simulate(steps, *controllers, faults=f"crash-after:{occasion}")
        assert ending.get(Secret, "shoot-etcd").text("token") == "second-token"
