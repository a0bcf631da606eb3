"""One reconcile, from an object to an outcome. All of its I/O goes through the scope's world.

our finalizer    being deleted    what happens
absent           no               add it (if the controller cleans up), then reconcile
present          no               reconcile
present          yes              clean up, then remove it
absent           yes              nothing
"""

import asyncio
import json
from collections.abc import Awaitable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from wakeline.context import Context, Scope
from wakeline.controller import PAUSED, Controller, Periodic, is_paused
from wakeline.draft import Draft
from wakeline.errors import ApiError, Conflict, PermanentError, ReconcileError, describe
from wakeline.resource import Status
from wakeline.results import Poll, Requeue, Result
from wakeline.store.types import LeaseLost

MAX_STATE = 256 * 1024


class Verdict(StrEnum):
    DONE = "done"
    CONFLICT = "conflict"
    FAILED = "failed"
    GAVE_UP = "gave-up"
    PAUSED = "paused"
    ABANDONED = "abandoned"
    """The lease ran out."""


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    result: Result = None
    error: Exception | None = None


async def reconcile(controller: Controller[Any], scope: Scope, deadline: float) -> Outcome:
    assert scope.draft is not None
    if is_paused(scope.draft.object):
        scope.remarks.append(f"left alone, for its annotation {PAUSED}")
        return Outcome(Verdict.PAUSED)
    outcome = await _judge(_act(controller, scope.draft, Context(scope)), scope, deadline)
    if outcome.error is None or (isinstance(outcome.error, ApiError) and outcome.error.transient):
        return outcome
    report = _report(controller, scope.draft, Context(scope), outcome.error)
    reported = await _judge(report, scope, deadline)
    if reported.error:
        scope.remarks.append(f"could not report the failure: {describe(reported.error)}")
    if reported.verdict is not Verdict.DONE and outcome.verdict is Verdict.GAVE_UP:
        return Outcome(Verdict.FAILED, error=outcome.error)  # Not for good, until the status says.
    return outcome


async def run_task(task: Periodic, scope: Scope, deadline: float) -> Outcome:
    async def run() -> Poll | None:
        if (result := await task.run(Context(scope))) is None or isinstance(result, Poll):
            return result
        raise ReconcileError(f"a periodic task returns None or Poll, not {type(result).__name__}")

    outcome = await _judge(run(), scope, deadline)
    if outcome.error:
        return Outcome(Verdict.FAILED, error=outcome.error)  # No change would revive a task.
    return Outcome(outcome.verdict, outcome.result or Poll(after=task.every))


async def _act(controller: Controller[Any], draft: Draft[Any], ctx: Context) -> Result:
    finalizers = draft.object.metadata.finalizers
    if draft.object.metadata.deletion_timestamp:
        return await _finalize(controller, draft, ctx)
    if draft.problem:
        raise PermanentError(f"the object is not valid: {draft.problem}", reason="Invalid")
    if controller.cleaner and controller.finalizer not in finalizers:
        await draft.set_finalizers([*finalizers, controller.finalizer])
    assert controller.reconciler is not None
    result = _checked(await controller.reconciler(draft.object, ctx))
    await draft.save(observed=True)
    return result


async def _finalize(controller: Controller[Any], draft: Draft[Any], ctx: Context) -> Result:
    if controller.finalizer not in draft.object.metadata.finalizers:
        return None
    if controller.cleaner and (result := _checked(await controller.cleaner(draft.object, ctx))):
        await draft.save()
        return result
    others = [each for each in draft.object.metadata.finalizers if each != controller.finalizer]
    if others:  # The object stays for a while, so what the clean-up changed is worth writing.
        await draft.save()
    await draft.set_finalizers(others)
    return None


async def _report(
    controller: Controller[Any], draft: Draft[Any], ctx: Context, error: Exception
) -> None:
    reason = error.reason if isinstance(error, ReconcileError) else type(error).__name__
    ctx.event(reason, describe(error), warning=True)
    draft.discard_changes()
    if controller.error_handler:
        await controller.error_handler(draft.object, error, ctx)
    elif draft.problem and isinstance(getattr(draft.object, "status", None), Status):
        ctx.set_condition("Ready", False, reason, describe(error))
    await draft.save(observed=True)


async def _judge(work: Awaitable[Result], scope: Scope, deadline: float) -> Outcome:
    try:
        async with asyncio.timeout(deadline) as limit:
            try:
                return Outcome(Verdict.DONE, await work)
            finally:
                _check_state(scope)
    except Conflict:
        return Outcome(Verdict.CONFLICT)
    except LeaseLost:
        return Outcome(Verdict.ABANDONED)
    except PermanentError as error:
        return Outcome(Verdict.GAVE_UP, error=error)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        if limit.expired():
            message = f"the reconcile took more than {deadline:g} s (--reconcile-timeout)"
            return Outcome(Verdict.FAILED, error=ReconcileError(message, reason="DeadlineExceeded"))
        if isinstance(error, Exception):
            return Outcome(Verdict.FAILED, error=error)
        return Outcome(Verdict.FAILED, error=ReconcileError(f"the controller raised {error!r}"))


def _checked(result: object) -> Result:
    if result is None or isinstance(result, Requeue | Poll):
        return result
    raise ReconcileError(f"a reconcile returns None, Requeue or Poll, not {type(result).__name__}")


def _check_state(scope: Scope) -> None:
    """Leave the state as the store will give it back, or empty: one bad row spoils a commit."""
    if not scope.state:
        return
    state, scope.state = scope.state, {}
    try:
        encoded = json.dumps(state, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise ReconcileError(f"ctx.state must hold JSON only: {error}") from None
    if len(encoded) > MAX_STATE:
        raise ReconcileError(f"ctx.state holds more than {MAX_STATE // 1024} KiB: keep less in it")
    scope.state = json.loads(encoded)
