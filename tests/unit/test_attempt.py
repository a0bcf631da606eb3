"""What a controller's mistakes come to, and what the live backend lets through."""

import asyncio
from datetime import UTC, datetime
from unittest.mock import AsyncMock

import pytest

from tests.support.backends import Fulfilling
from tests.support.chores import Chore
from wakeline import Controller
from wakeline._internal.reconciling.pending_changes import PendingChanges
from wakeline._internal.reconciling.scope import Scope
from wakeline._internal.serving.wiring import check_wiring
from wakeline.errors import SetupError
from wakeline_reconciler.execution.attempt import reconcile
from wakeline_reconciler.execution.live_backend import LiveBackend
from wakeline_reconciler.execution.routes import Routes
from wakeline_reconciler.scheduler.outcomes import Verdict
from wakeline_store.types import LeaseLost

DOCUMENT = {"metadata": {"name": "a", "uid": "u", "resourceVersion": "1"}, "spec": {"extra": 1}}


class Lever:
    def __init__(self):
        self.steps, self.may_finish = [], asyncio.Event()

    async def pull(self) -> None:
        self.steps.append("begun")
        await self.may_finish.wait()
        self.steps.append("ended")


async def attempt(function, lever=None, check_lease=lambda: None, deadline=60):
    controller = Controller(Chore, services={Lever: lever})
    controller.reconcile(function)
    cluster = AsyncMock()
    cluster.get.return_value = cluster.patch.return_value = DOCUMENT
    backend = LiveBackend(controller, Routes(controller, cluster), check_lease)
    backend.document = DOCUMENT
    scope = Scope(
        controller.facts(),
        Fulfilling(backend.send),
        "test",
        datetime.now(UTC),
        {},
        {},
        PendingChanges(Chore, DOCUMENT, Fulfilling(backend.send)),
    )
    return await reconcile(controller, scope, deadline), backend, cluster


async def returns_text(chore, ctx):
    return "done"


async def keeps_a_set(chore, ctx):
    ctx.state["seen"] = {1}


async def hoards(chore, ctx):
    ctx.state["all"] = "x" * 2**20


async def exits(chore, ctx):
    raise SystemExit(1)


async def is_cancelled(chore, ctx):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (returns_text, "returns None, Requeue or Poll"),
        (keeps_a_set, "JSON only"),
        (hoards, "256 KiB"),
        (exits, "SystemExit"),
        (is_cancelled, "CancelledError"),
    ],
)
async def test_a_mistake_fails_its_own_reconcile_and_no_more(function, complaint):
    outcome, *_ = await attempt(function)
    assert outcome.verdict is Verdict.FAILED and complaint in str(outcome.error)


async def test_a_write_carries_the_change_and_its_condition_alone():
    async def edit(chore, ctx):
        chore.spec.value = 2

    *_, cluster = await attempt(edit)
    patch = {"spec": {"value": 2}, "metadata": {"uid": "u", "resourceVersion": "1"}}
    assert cluster.patch.call_args.args[-1] == patch


async def pull(chore, ctx):
    await ctx.service(Lever).pull()


async def test_no_effect_starts_without_the_lease():
    def lapsed():
        raise LeaseLost

    outcome, *_ = await attempt(pull, lever := Lever(), lapsed)
    assert (outcome.verdict, lever.steps) == (Verdict.ABANDONED, [])


async def test_an_effect_outlasts_the_deadline_and_is_waited_for():
    outcome, backend, _ = await attempt(pull, lever := Lever(), deadline=0.5)
    assert (outcome.error.reason, lever.steps) == ("DeadlineExceeded", ["begun"])
    lever.may_finish.set()
    await backend.settle(60)
    assert lever.steps == ["begun", "ended"]


def test_wiring_mistakes_name_their_remedy():
    with pytest.raises(SetupError, match="async def"):
        Controller(Chore).reconcile(lambda chore, ctx: None)
    with pytest.raises(SetupError, match="decorate an async function"):
        check_wiring(Controller(Chore))
