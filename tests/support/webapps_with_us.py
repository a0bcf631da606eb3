"""The operator that takes over. TAKES_OVER has the arguments of `takes_over`, in JSON."""

import json
import os
from pathlib import Path

from webapps import WebApp, children

from wakeline import Controller, Metadata, kinds, query

OWNED = ["Deployment", "StatefulSet", "Job", "Service", "PersistentVolumeClaim", "ConfigMap"]

webapps = Controller(WebApp, owns=[getattr(kinds, x) for x in OWNED], writes=[kinds.Secret])
if declared := os.environ.get("TAKES_OVER"):
    webapps.takes_over(**json.loads(declared))


@query
def is_registered(name: str) -> bool:
    return Path(os.environ["OUTSIDE"], name).exists()


def register(name: str) -> None:
    Path(os.environ["OUTSIDE"], name).touch()


def unregister(name: str) -> None:
    Path(os.environ["OUTSIDE"], name).unlink(missing_ok=True)


def issue_id(name: str) -> str:
    raise AssertionError("a preview calls no effect")


@webapps.reconcile
async def reconcile(app, ctx):
    name = app.metadata.name
    if app.spec.image == "needs-an-id":
        await ctx.call(issue_id, name)
    if app.spec.image == "goes-round-the-context":
        unregister(name)
    for kind, each in children(name, app.spec.image, app.spec.password).items():
        await ctx.ensure(getattr(kinds, kind).model_validate(each))
    if name == "new" and not await ctx.get(kinds.ConfigMap, "new-once"):
        await ctx.create(kinds.ConfigMap(metadata=Metadata(name="new-once")))
    await ctx.prune()
    if not await ctx.call(is_registered, name):
        await ctx.call(register, name)
    app.status.inherited = app.status.model_extra.get("create_fn", {}).get("id")
    ctx.set_condition("Ready", True, "Served")


@webapps.finalize
async def finalize(app, ctx):
    await ctx.call(unregister, app.metadata.name)
