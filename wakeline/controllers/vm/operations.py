"""Carrying out a VM's requests: one at a time, oldest first."""

from typing import Self

from wakeline import Poll
from wakeline.controllers.vm import (
    identity,
    leftovers,
    migrating,
    power,
    requests,
    snapshotting,
    steps,
)
from wakeline.controllers.vm.placement import Placement
from wakeline.controllers.vm.request_models import (
    Request,
    VirtualMachineMigration,
    VirtualMachineRestore,
    VirtualMachineSnapshot,
    has_ended,
)

_NEXT_AFTER = 1
_WAITING_POLL = 5
_TIDY_AGAIN_AFTER = 5


class Operations:
    def __init__(self, placement: Placement, found: list[Request]) -> None:
        self._placement = placement
        self._found = found
        self.next_look: float | None = None
        """When the VM must be reconciled again at the latest, for what is left to do."""

    @classmethod
    async def of(cls, placement: Placement) -> Self:
        vm, ctx = placement.vm, placement.ctx
        found = await requests.of(vm, ctx)
        if not all(map(has_ended, found)):
            # Caches lag, each by itself. A request must not run twice, or overtake an older one.
            found = await requests.of(vm, ctx, fresh=True)
        return cls(placement, found)

    async def advance(self) -> Poll | None:
        """`None` unless one is under way, and has the server to itself."""
        placement, vm = self._placement, self._placement.vm
        if not (
            self._found or vm.status.migration or vm.status.leftovers_on or self._has_snapshots
        ):
            return None
        for each in self._found:
            await requests.adopt(each, vm, placement.ctx)
        if vm.status.migration:
            poll = await migrating.go_on(placement, self._migration(vm.status.migration.uid))
        else:
            await self._tidy()
            poll = await self._take_the_next()
        await self._tell_those_that_wait()
        if vm.status.leftovers_on:
            self._look_again(_TIDY_AGAIN_AFTER)
        return poll

    @property
    def _open(self) -> list[Request]:
        """The one that has begun comes first."""
        found = (x for x in self._found if not (has_ended(x) or x.metadata.deletion_timestamp))
        return sorted(found, key=lambda each: each.status.phase != "Running")

    @property
    def _has_snapshots(self) -> bool:
        return bool(self._placement.server and self._placement.server.snapshots)

    def _migration(self, uid: str) -> VirtualMachineMigration | None:
        found = (each for each in self._found if isinstance(each, VirtualMachineMigration))
        return next((each for each in found if each.metadata.uid == uid), None)

    async def _tidy(self) -> None:
        await leftovers.remove(self._placement)
        snapshots = [each for each in self._found if isinstance(each, VirtualMachineSnapshot)]
        if not await snapshotting.tidy(self._placement, snapshots):
            self._look_again(_TIDY_AGAIN_AFTER)

    async def _take_the_next(self) -> Poll | None:
        if not self._open or self._awaited(request := self._open[0]):
            return None
        placement, names = self._placement, request.metadata
        is_restored = identity.first_uid(names) != names.uid
        if is_restored and not isinstance(request, VirtualMachineSnapshot):
            why = "it comes from a backup, and may have run before: create a new one to run it"
            await steps.fail(request, placement.ctx, why)
            return None
        if isinstance(request, VirtualMachineMigration):
            return await migrating.begin(placement, request)
        if isinstance(request, VirtualMachineRestore):
            return await steps.tried(placement, request, snapshotting.restore(placement, request))
        poll = await steps.tried(placement, request, snapshotting.take(placement, request))
        if request.status.phase == "Failed":
            self._look_again(_NEXT_AFTER)  # For what it has left on the host.
        return poll

    def _awaited(self, request: Request) -> str | None:
        """A restore needs no start: it may be the cure for a guest that cannot start."""
        vm, server = self._placement.vm, self._placement.server
        if server is None:
            return requests.NO_SERVER
        has_begun = request.status.phase == "Running"
        if has_begun or isinstance(request, VirtualMachineRestore):
            return None
        return requests.NOT_STARTED if power.is_about_to_start(vm, server) else None

    async def _tell_those_that_wait(self) -> None:
        waiting = self._open
        for each in waiting:
            if each.status.phase == "Running":
                continue
            first = waiting[0]
            why = f"it waits for {first.__kind__.name} {first.metadata.name}"
            reason = self._awaited(each) if each is first else why
            is_news = each.status.phase is None or reason not in (None, each.status.reason)
            self._look_again(_WAITING_POLL if reason and not is_news else _NEXT_AFTER)
            if reason:
                await requests.report(each, self._placement.ctx, "Pending", reason)

    def _look_again(self, after: float) -> None:
        self.next_look = min(after, self.next_look or after)
