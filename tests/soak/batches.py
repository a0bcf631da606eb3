"""A controller with children, a timer, state and secrets, to run beside the VMs.

The release that a soak starts on runs it too, so it uses only what that release offers.
"""

import json
import os
from pathlib import Path

from pydantic import AwareDatetime

from wakeline import (
    Controller,
    Metadata,
    Model,
    ReconcileError,
    Requeue,
    Resource,
    Sensitive,
    Status,
)
from wakeline.kinds import ConfigMap, Secret

MOST_PARTS = 3


class BatchSpec(Model):
    value: int
    parts: int
    due: AwareDatetime
    pin: Sensitive[str]


class BatchStatus(Status):
    posted: int | None = None
    tokens: list[str] | None = None
    """Children that the load hands from one Batch to another."""


class Batch(Resource, group="test.example.com", version="v1", plural="batches"):
    spec: BatchSpec
    status: BatchStatus


class Ledger:
    """It writes to the fake driver's record, so one check covers both controllers."""

    async def find(self, uid: str) -> None:
        _note("find", uid)

    async def post(self, uid: str, refuse: bool, pin: Sensitive[str], key: Sensitive[str]) -> None:
        _note("post", uid)
        if refuse:
            raise ReconcileError(f"the ledger refuses {pin} and {key}")


def _note(call, uid):
    line = json.dumps({"call": call, "uid": uid, "edge": "begin", "pid": os.getpid()})
    with Path(os.environ["WAKELINE_FAKE_RECORD"]).open("a") as file:
        file.write(line + "\n")


batches = Controller(Batch, owns=[ConfigMap], reads=[Secret], services={Ledger: Ledger()})


@batches.reconcile
async def reconcile(batch, ctx):
    spec, ledger = batch.spec, ctx.service(Ledger)
    await ledger.find(batch.metadata.uid)
    for number in range(spec.parts):
        named = Metadata(name=_part_name(batch, number))
        await ctx.ensure(ConfigMap(metadata=named, data={"value": str(spec.value)}))
    await _delete_parts(batch, ctx, spec.parts)
    held = (each.metadata.name for each in await ctx.children(ConfigMap))
    batch.status.tokens = sorted(name for name in held if name.startswith("token-")) or None
    ctx.state["value"] = spec.value
    if batch.status.posted == spec.value:
        return None
    if ctx.now() < spec.due:
        return Requeue(at=spec.due)
    key = (await ctx.get(Secret, "ledger")).data["password"]
    # It is careless with both secrets, here and below.
    ctx.log(f"posting with {spec.pin} and {key}")
    # Some values are refused at the first try, so that retries are under way too.
    refuse = spec.value % 5 == 0 and ctx.state.get("tried") != spec.value
    ctx.state.update(tried=spec.value, login=[spec.pin, key])
    await ledger.post(batch.metadata.uid, refuse, spec.pin, key)
    batch.status.posted = spec.value
    return None


@batches.finalize
async def finalize(batch, ctx):
    await _delete_parts(batch, ctx, 0)


async def _delete_parts(batch, ctx, first):
    for number in range(first, MOST_PARTS):
        if part := await ctx.get(ConfigMap, _part_name(batch, number)):
            await ctx.delete(part)


def _part_name(batch, number):
    return f"{batch.metadata.uid}-{number}"
