"""One reconcile, from an object to an outcome. All of its I/O goes through the scope's backend.

our finalizer    being deleted    what happens
absent           no               add it (if the controller cleans up), then reconcile
present          no               reconcile
present          yes              clean up, then remove it
absent           yes              nothing

The finalizer of an operator that was taken over counts as ours, and is replaced by it.
"""

import asyncio
import json  # noqa: TID251 (The store encodes the state with it.)
import sys
from collections.abc import Awaitable
from typing import Any

from wakeline._internal.calls.backend import Interruption
from wakeline._internal.reconciling import conditions
from wakeline._internal.reconciling.pending_changes import PendingChanges
from wakeline._internal.reconciling.scope import Scope
from wakeline.context import Context
from wakeline.controller import PAUSED, Controller, ErrorHandler, Handler, Periodic, is_paused
from wakeline.errors import ApiError, Conflict, PermanentError, ReconcileError, describe, reason_of
from wakeline.results import Poll, Requeue, Result
from wakeline_reconciler.scheduler.outcomes import Outcome, Verdict
from wakeline_store.types import LeaseLost

MAX_STATE = 256 * 1024

_MAX_STATE_DEPTH = 100
_encode_state = json.JSONEncoder(allow_nan=False).encode
_LASTING_FROM = 5
"""From this attempt on, an API server's own error is reported too: a webhook may be down."""


async def reconcile(controller: Controller[Any], scope: Scope, deadline: float) -> Outcome:
    assert scope.pending is not None
    if is_paused(scope.pending.object):
        scope.remarks.append(f"left alone, for its annotation {PAUSED}")
        return Outcome(Verdict.PAUSED)
    outcome = await _judge(_act(controller, scope.pending, scope), scope, deadline)
    if outcome.error is None or _is_passing(outcome.error, scope.attempt):
        return outcome
    Context(scope).event(reason_of(outcome.error), describe(outcome.error), warning=True)
    handler = controller.error_handler
    reported = await _judge(_report(handler, scope, outcome.error), scope, deadline)
    if reported.error:
        scope.remarks.append(f"could not report the failure: {describe(reported.error)}")
        if handler and not _is_passing(reported.error, attempt=1):
            await _judge(_report(None, scope, outcome.error), scope, deadline)
    if reported.verdict is not Verdict.DONE and outcome.verdict is Verdict.GAVE_UP:
        return Outcome(Verdict.FAILED, error=outcome.error)  # Not for good, until the status says.
    return outcome


async def run_task(task: Periodic, scope: Scope, deadline: float) -> Outcome:
    async def run() -> Poll | None:
        result = await task.run(Context(scope))
        scope.require_all_awaited()
        if result is None or isinstance(result, Poll):
            return result
        raise ReconcileError(f"a periodic task returns None or Poll, not {type(result).__name__}")

    outcome = await _judge(run(), scope, deadline)
    if outcome.error:
        return Outcome(Verdict.FAILED, error=outcome.error)  # No change would revive a task.
    return Outcome(outcome.verdict, outcome.result or Poll(after=task.every))


async def _act(controller: Controller[Any], pending: PendingChanges[Any], scope: Scope) -> Result:
    finalizers = pending.object.metadata.finalizers
    if pending.object.metadata.deletion_timestamp:
        return await _finalize(controller, pending, scope)
    if pending.problem:
        raise PermanentError(f"{conditions.NOT_VALID}{pending.problem}", reason="Invalid")
    wanted = [each for each in finalizers if each not in controller.former_finalizers]
    if controller.cleaner and controller.finalizer not in finalizers:
        wanted.append(controller.finalizer)
    if wanted != finalizers:
        await pending.set_finalizers(wanted)
    assert controller.reconciler is not None
    result = await _call(controller.reconciler, scope)
    conditions.withdraw_failure(scope)
    scope.on_return()
    await pending.save_at_the_end(observed=True)
    return result


async def _finalize(
    controller: Controller[Any], pending: PendingChanges[Any], scope: Scope
) -> Result:
    if not controller.holds(pending.object.metadata.finalizers):
        return None
    if controller.cleaner:
        result = await _call(controller.cleaner, scope)
        if result:
            await pending.save()
            return result
    others = [each for each in pending.object.metadata.finalizers if not controller.holds([each])]
    if others:  # The object stays for a while, so what the clean-up changed is worth writing.
        await pending.save()
    await pending.set_finalizers(others)
    return None


async def _call(handler: Handler[Any], scope: Scope) -> Result:
    result = _checked(await handler(scope.own_changes.object, Context(scope)))
    scope.require_all_awaited()
    await scope.prune()
    return result


def _is_passing(error: Exception, attempt: int) -> bool:
    """Whether the API server is at fault, so that a report would blame the wrong party, or fail."""
    status = getattr(error, "status", None)
    if not (isinstance(error, ApiError) and isinstance(status, int) and error.transient):
        return False
    return status < 500 or attempt < _LASTING_FROM


async def _report(handler: ErrorHandler[Any] | None, scope: Scope, error: Exception) -> None:
    pending, ctx = scope.pending, Context(scope)
    assert pending is not None
    dropped = conditions.unsaved_complaints(scope)
    pending.discard_changes()
    pending.is_report = True
    scope.conditions_set.clear()
    scope.blocking_calls.clear()
    if handler:
        await handler(pending.object, error, ctx)
        scope.require_all_awaited()
    for type in (each for each in dropped if each not in scope.conditions_set):
        scope.remarks.append(f"{conditions.DROPPED}the condition {type}={dropped[type]}")
    is_observed = conditions.note_failure(scope, error, was_handled=handler is not None)
    await pending.save_at_the_end(observed=is_observed)


async def _judge(work: Awaitable[Result], scope: Scope, deadline: float) -> Outcome:
    limit = asyncio.timeout(deadline)
    try:
        async with limit:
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
    except BaseException as error:
        _withdraw_a_groups_cancellation(error)
        if _is_interruption(error):
            raise
        if isinstance(error, ExceptionGroup) and error.subgroup(LeaseLost):
            return Outcome(Verdict.ABANDONED)
        if isinstance(error, ExceptionGroup) and error.split(Conflict)[1] is None:
            return Outcome(Verdict.CONFLICT)
        if limit.expired():
            message = f"the reconcile took more than {deadline:g} s (--reconcile-timeout)"
            return Outcome(Verdict.FAILED, error=ReconcileError(message, reason="DeadlineExceeded"))
        if isinstance(error, Exception):
            return Outcome(Verdict.FAILED, error=error)
        return Outcome(
            Verdict.FAILED, error=ReconcileError(f"the controller raised {_shown(error)}")
        )


def _withdraw_a_groups_cancellation(error: BaseException) -> None:
    """Before Python 3.13, a `TaskGroup` whose task has failed leaves ours marked as cancelled."""
    is_affected = sys.version_info < (3, 13) and isinstance(error, ExceptionGroup)
    if is_affected and (task := asyncio.current_task()) and task.cancelling():
        task.uncancel()


def _is_interruption(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup) and error.subgroup(Interruption):
        return True
    task = asyncio.current_task()
    return isinstance(error, Interruption) or bool(task and task.cancelling())


def _shown(error: BaseException) -> str:
    try:
        return repr(error)
    except BaseException:
        return type(error).__name__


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
        encoded = _encode_state(state)
    except (TypeError, ValueError, RecursionError) as error:
        raise ReconcileError(f"ctx.state must hold JSON only: {error}") from None
    if len(encoded) > MAX_STATE:
        raise ReconcileError(f"ctx.state holds more than {MAX_STATE // 1024} KiB: keep less in it")
    stored = json.loads(encoded)
    if len(encoded) > _MAX_STATE_DEPTH and _depth(stored) > _MAX_STATE_DEPTH:
        raise ReconcileError(f"ctx.state is nested more than {_MAX_STATE_DEPTH} deep: flatten it")
    scope.state = stored


def _depth(data: Any) -> int:
    level, depth = [data], 0
    while level := [each for each in level if isinstance(each, dict | list)]:
        level = [x for each in level for x in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return depth
