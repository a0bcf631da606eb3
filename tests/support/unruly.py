"""A controller that misbehaves in the way that each object's spec names."""

import asyncio
import os
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from wakeline import ApiError, Conflict, Controller, Metadata, Model, Requeue, Resource, Status
from wakeline.kinds import ConfigMap


class PrankSpec(Model):
    trick: str = ""


class PrankStatus(Status):
    heard: str | None = None


class Prank(Resource, group="test.example.com", version="v1"):
    spec: PrankSpec
    status: PrankStatus


def beside_the_diary(name):
    return Path(os.environ["CHORE_DIARY"]).with_name(name)


def tally(name):
    with beside_the_diary(name).open("a") as file:
        file.write("x")


class Unprintable(Exception):
    def __str__(self):
        raise SystemExit


class Outside:
    async def exit(self) -> None:
        sys.exit(3)

    async def news(self) -> str:
        return file.read_text() if (file := beside_the_diary("news")).exists() else ""

    def listen(self, changed):
        ending = beside_the_diary("listener")

        async def listen():
            while not ending.exists():
                await asyncio.sleep(0.02)
            if ending.read_text() == "raise":
                raise ConnectionResetError("the feed hung up")

        return listen()


async def leave():
    sys.exit(4)


async def sleep_badly():
    tally("blocks")
    time.sleep(8)


async def cancel_itself(prank, ctx):
    asyncio.current_task().cancel()
    await asyncio.sleep(1)


async def write_the_time(prank, ctx):
    tally("loops")
    data = {"checked": datetime.now(UTC).isoformat()}
    await ctx.ensure(ConfigMap(metadata=Metadata(name=prank.metadata.name), data=data))


async def make_a_child_and_hang(prank, ctx):
    await ctx.ensure(ConfigMap(metadata=Metadata(name=prank.metadata.name)))
    await asyncio.Future()


def raising(error):
    async def trick(prank, ctx):
        raise error

    return trick


async def log_the_spec(prank, ctx):
    ctx.log(prank.spec)
    ctx.event(None, prank.spec, warning=prank)


async def requeue_at_once(prank, ctx):
    return Requeue(after=0)


FAILURES = {
    "interrupt": raising(KeyboardInterrupt()),
    "group": raising(BaseExceptionGroup("both", [SystemExit(), ValueError()])),
    "unprintable": raising(Unprintable()),
    "surrogate": raising(ValueError("\ud800\0")),
    "odd-wait": raising(ApiError("busy", status="soon", retry_after=float("inf"))),
    "exit-in-service": lambda prank, ctx: ctx.service(Outside).exit(),
    "exit-in-task": lambda prank, ctx: asyncio.gather(leave()),
    "cancel": cancel_itself,
}
TRICKS = FAILURES | {
    "log": log_the_spec,
    "conflict": raising(Conflict("for ever")),
    "block": lambda prank, ctx: asyncio.wait_for(sleep_badly(), 60),  # In a task of its own.
    "loop": write_the_time,
    "spin": requeue_at_once,
    "hang": make_a_child_and_hang,
}

pranks = Controller(Prank, owns=[ConfigMap], services={Outside: Outside()})


@pranks.reconcile
async def play(prank, ctx):
    if prank.spec.trick and (result := await TRICKS[prank.spec.trick](prank, ctx)):
        return result
    prank.status.heard = await ctx.service(Outside).news()
    return None


@pranks.periodic(every=3600)
async def hourly(ctx):
    tally("hourly")


def named_in(config):
    if "exit" in config.data:
        sys.exit(5)
    return config.data.get("prank", ())


pranks.watches(ConfigMap, named_in)
