"""Whether `spec.allowReplace` lets a VM's server be replaced now. No I/O.

It covers one replacement. A server's id does so by itself. `true` names no server, and stays in
the manifest. So it counts only until the VM has next settled, and a condition then marks it spent.
"""

from wakeline.controllers.vm import report
from wakeline.controllers.vm.placement import Placement

_SPENT = "AllowReplaceSpent"


def is_given(placement: Placement) -> bool:
    vm, given = placement.vm, placement.vm.spec.allow_replace
    if isinstance(given, str):
        return given.strip()[: len(_token(placement))] == _token(placement)
    if not given or report.has(vm, _SPENT):
        return False
    # An old status, or none, cannot tell whether it has been used before.
    if placement.server and placement.server.revision:
        return bool(vm.status.server and vm.status.server.id == placement.server.id)
    return bool(vm.status.server) or report.ready_reason(vm) == report.LOST


def how_to_give(placement: Placement) -> str:
    return f'set spec.allowReplace to "{_token(placement)}"'


async def settle(placement: Placement) -> None:
    """Call it whenever no replacement is under way."""
    vm, ctx = placement.vm, placement.ctx
    if vm.spec.allow_replace is not True:
        report.caveat(vm, ctx, _SPENT, None)
    elif not report.has(vm, _SPENT):
        ctx.set_condition(_SPENT, True, _SPENT, "spec.allowReplace: true allows no further change")
        await ctx.save()  # What follows may fail, which would drop this.


def _token(placement: Placement) -> str:
    shown = placement.vm.status.server
    if placement.server and placement.server.revision:
        return placement.server.id[:12]
    return ((shown and shown.id) or placement.owner.uid)[:12]
