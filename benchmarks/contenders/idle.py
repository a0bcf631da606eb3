"""A controller with nothing to do, so that all of a reconcile's cost is Wakeline's own."""

from wakeline import Context, Controller
from wakeline.controllers.vm import VirtualMachine

idle = Controller(VirtualMachine, name="idle")


@idle.reconcile
async def do_nothing(vm: VirtualMachine, ctx: Context) -> None:
    pass
