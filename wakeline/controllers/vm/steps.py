"""What an error in a request's step leads to. It is the request that fails, and never the VM."""

from collections.abc import Awaitable

from wakeline import ApiError, Context, PermanentError, Poll, ReconcileError, describe
from wakeline.controllers.vm import requests
from wakeline.controllers.vm.placement import Placement
from wakeline.controllers.vm.request_models import Request
from wakeline.drivers.abilities import Progress

UNDER_WAY = Poll(after=1, pending=True)
AGAIN = Poll(after=3, pending=True)

TRIES = 10
PATIENTLY = 100
"""Tries, for a transfer that a short outage must not undo."""

_ERRORS = "errors"


async def tried(
    placement: Placement, request: Request, step: Awaitable[Poll | None], tries: int = TRIES
) -> Poll | None:
    ctx = placement.ctx
    try:
        poll = await step
    except ApiError:
        raise
    except ReconcileError as error:
        if not is_the_end(error, ctx, tries):
            why = f"it is tried again: {describe(error)}"
            await requests.report(request, ctx, request.status.phase or "Pending", why)
            return AGAIN
        await fail(request, ctx, describe(error))
        poll = None
    went_well(ctx)
    return poll


def is_the_end(error: ReconcileError, ctx: Context, tries: int = TRIES) -> bool:
    """Counts the error. Too many in a row are the end too."""
    ctx.log(describe(error))
    ctx.state[_ERRORS] = ctx.state.get(_ERRORS, 0) + 1
    return isinstance(error, PermanentError) or ctx.state[_ERRORS] >= tries


def doing(what: str, progress: Progress | None) -> str:
    return "it waits for its turn" if progress and progress.is_queued else what


def went_well(ctx: Context) -> None:
    ctx.state.pop(_ERRORS, None)


async def fail(request: Request, ctx: Context, why: str) -> None:
    await requests.report(request, ctx, "Failed", why)
    what = request.__kind__.name.removeprefix("VirtualMachine")
    ctx.event(f"{what}Failed", f"{what} {request.metadata.name}: {why}", warning=True)
