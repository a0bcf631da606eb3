"""Carrying out a VM's requests: one at a time, oldest first."""

from typing import Self

from wakeline import ApiError, Poll, ReconcileError, describe
from wakeline.controllers.vm import (
    backing_up,
    identity,
    leftovers,
    migrating,
    power,
    requests,
    restoring,
    snapshotting,
    steps,
)
from wakeline.controllers.vm.placement import Placement
from wakeline.controllers.vm.request_models import (
    Request,
    VirtualMachineBackup,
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
        self.found = found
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
        if not (self.found or vm.status.migration or vm.status.leftovers_on or self._has_copies):
            return None
        for each in self.found:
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
        found = (x for x in self.found if not (has_ended(x) or x.metadata.deletion_timestamp))
        server = self._placement.server
        if server and server.is_blank:  # The others would wait for ever, and hold up their cure.
            return sorted(found, key=lambda each: not _restores_a_backup(each))
        return sorted(found, key=lambda each: each.status.phase != "Running")

    @property
    def backup_to_restore(self) -> str | None:
        """That of the first open restore, which gives even a VM without a server one."""
        found = (each for each in self._open if isinstance(each, VirtualMachineRestore))
        names = (x.spec.backup_name for x in found if not _comes_from_a_backup(x))
        return next(filter(None, names), None)

    @property
    def _has_copies(self) -> bool:
        server = self._placement.server
        return bool(server and (server.snapshots or server.copied_for or server.receives_for))

    def _migration(self, uid: str) -> VirtualMachineMigration | None:
        found = (each for each in self.found if isinstance(each, VirtualMachineMigration))
        return next((each for each in found if each.metadata.uid == uid), None)

    async def _tidy(self) -> None:
        await leftovers.remove(self._placement)
        snapshots = [each for each in self.found if isinstance(each, VirtualMachineSnapshot)]
        if not await snapshotting.tidy(self._placement, snapshots):
            self._look_again(_TIDY_AGAIN_AFTER)
        try:
            await self._drop_what_no_request_needs()
        except ApiError:
            raise
        except ReconcileError as error:
            self._placement.ctx.log(f"cannot yet remove an unfinished copy: {describe(error)}")
            self._look_again(_TIDY_AGAIN_AFTER)

    async def _drop_what_no_request_needs(self) -> None:
        placement, server = self._placement, self._placement.server
        if server is None or not (server.copied_for or server.receives_for):
            return
        if not self._open:  # A cache may lag, and hours of work would be lost.
            self.found = await requests.of(placement.vm, placement.ctx, fresh=True)
        backups = (each for each in self._open if isinstance(each, VirtualMachineBackup))
        if server.copied_for not in (None, *(backing_up.address_of(each).id for each in backups)):
            await backing_up.abandon(placement)
        restores = (each for each in self._open if isinstance(each, VirtualMachineRestore))
        token = None if server.is_blank else server.receives_for
        if token and not any(restoring.is_for(each, token) for each in restores):
            await placement.hosts.drop_received(placement.host, server)
            placement.server = await placement.hosts.find(placement.host, placement.owner)

    async def _take_the_next(self) -> Poll | None:
        if not self._open or self._awaited(request := self._open[0]):
            return None
        placement = self._placement
        if _comes_from_a_backup(request) and not isinstance(request, VirtualMachineSnapshot):
            why = "it comes from a backup, and may have run before: create a new one to run it"
            await steps.fail(request, placement.ctx, why)
            return None
        if isinstance(request, VirtualMachineMigration):
            return await migrating.begin(placement, request)
        if isinstance(request, VirtualMachineBackup):
            step, tries = backing_up.take(placement, request), steps.PATIENTLY
        elif isinstance(request, VirtualMachineSnapshot):
            step, tries = snapshotting.take(placement, request), steps.TRIES
        elif _restores_a_backup(request):
            step, tries = restoring.restore(placement, request), steps.PATIENTLY
        else:
            step, tries = snapshotting.restore(placement, request), steps.TRIES
        poll = await steps.tried(placement, request, step, tries)
        if request.status.phase == "Failed":
            self._look_again(_NEXT_AFTER)  # For what it has left on the host.
        return poll

    def _awaited(self, request: Request) -> str | None:
        """A restore needs no start: it may be the cure for a guest that cannot start."""
        vm, server = self._placement.vm, self._placement.server
        if server is None or (server.is_blank and not _restores_a_backup(request)):
            return requests.NO_SERVER
        has_begun = request.status.phase == "Running"
        if has_begun or isinstance(request, VirtualMachineRestore):
            return None
        if vm.status.phase == "Failed" and not isinstance(request, VirtualMachineSnapshot):
            return None  # One that cannot start must still be backed up, and leave its host.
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


def _restores_a_backup(request: Request) -> bool:
    spec = request.spec if isinstance(request, VirtualMachineRestore) else None
    return bool(spec and spec.backup_name and not spec.snapshot_name)


def _comes_from_a_backup(request: Request) -> bool:
    """Of the cluster's objects."""
    return identity.first_uid(request.metadata) != request.metadata.uid
