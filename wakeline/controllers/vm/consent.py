"""Whether `spec.allowReplace` lets a VM's server be replaced now. No I/O.

It covers one change, and stays in the manifest afterwards. So it counts only until the VM has next
settled, and a condition then marks that value spent. An id also never fits a later server.
"""

import orjson

from wakeline.controllers.vm import report
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.controllers.vm.placement import Placement

_SPENT = "AllowReplaceSpent"


def is_given(placement: Placement) -> bool:
    vm, given = placement.vm, placement.vm.spec.allow_replace
    if not given or _is_spent(vm):
        return False
    if isinstance(given, str):
        return _names_the_server(placement)
    # An old status, or none, cannot tell whether it has been used before.
    if placement.server and placement.server.revision:
        return bool(vm.status.server and vm.status.server.id == placement.server.id)
    return bool(vm.status.server) or report.ready_reason(vm) == report.LOST


def how_to_give(placement: Placement) -> str:
    token = _short_id(placement)
    if _names_the_server(placement):  # That value is spent, so it takes another.
        token += f"-{placement.vm.metadata.generation}"
    return f'set spec.allowReplace to "{token}"'


async def settle(placement: Placement) -> None:
    """Call it whenever no replacement is under way."""
    vm, ctx = placement.vm, placement.ctx
    if not (vm.spec.allow_replace is True or _names_the_server(placement)):
        report.caveat(vm, ctx, _SPENT, None)
    elif not _is_spent(vm):
        ctx.set_condition(_SPENT, True, _SPENT, _notice(vm))
        await ctx.save()  # What follows may fail, which would drop this.


def _is_spent(vm: VirtualMachine) -> bool:
    return any((x.type, x.message) == (_SPENT, _notice(vm)) for x in vm.status.conditions)


def _notice(vm: VirtualMachine) -> str:
    value = orjson.dumps(vm.spec.allow_replace).decode()[:64]
    return f"spec.allowReplace: {value} allows no further change"


def _names_the_server(placement: Placement) -> bool:
    given = placement.vm.spec.allow_replace
    return isinstance(given, str) and given.strip().startswith(_short_id(placement))


def _short_id(placement: Placement) -> str:
    shown = placement.vm.status.server
    if placement.server and placement.server.revision:
        return placement.server.id[:12]
    return ((shown and shown.id) or placement.owner.uid)[:12]
