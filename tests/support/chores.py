"""A controller that does what each object's spec says, and writes down every run."""

import asyncio
import json
import os
import time
from pathlib import Path

from pydantic import AwareDatetime

from wakeline import Controller, Model, PermanentError, ReconcileError, Requeue, Resource, Status


class ChoreSpec(Model):
    value: int = 0
    due: AwareDatetime | None = None
    wait_for: str | None = None
    """A file that must exist before the run can end."""
    block_until: str | None = None
    fail: str | None = None
    after_an_error: str | None = None
    """It hides an error of its last effect, and goes on once this file exists."""


class ChoreStatus(Status):
    done: int | None = None
    runs: int | None = None


class Chore(Resource, group="test.example.com", version="v1"):
    spec: ChoreSpec
    status: ChoreStatus


class Diary:
    async def note(self, name: str, edge: str, value: int) -> None:
        line = {"name": name, "edge": edge, "value": value, "pid": os.getpid(), "time": time.time()}
        with Path(os.environ["CHORE_DIARY"]).open("a") as file:
            file.write(json.dumps(line) + "\n")


chores = Controller(Chore, services={Diary: Diary()})


@chores.reconcile
async def do_chore(chore, ctx):
    spec, diary = chore.spec, ctx.service(Diary)
    if chore.status.done == spec.value:
        return None
    if spec.due and ctx.now() < spec.due:
        return Requeue(at=spec.due)
    ctx.state["runs"] = ctx.state.get("runs", 0) + 1
    await diary.note(chore.metadata.name, "begin", spec.value)
    while spec.wait_for and not Path(spec.wait_for).exists():
        await asyncio.sleep(0.02)
    while spec.block_until and not Path(spec.block_until).exists():
        time.sleep(0.02)
    try:
        await diary.note(chore.metadata.name, "end", spec.value)
    except Exception:
        if not spec.after_an_error:
            raise
        Path(spec.after_an_error).with_suffix(".waiting").touch()
        while not Path(spec.after_an_error).exists():
            await asyncio.sleep(0.02)
    if spec.fail:
        raise {"for good": PermanentError, "bug": KeyError}.get(spec.fail, ReconcileError)(
            spec.fail
        )
    chore.status.done, chore.status.runs = spec.value, ctx.state["runs"]
    return None
