"""The controller's one service: every host's driver, and placement among them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from wakeline import (
    Changed,
    PermanentError,
    ReconcileError,
    SetupError,
    WorkerContext,
    describe,
    query,
)
from wakeline.controllers.vm import host_choice, hosts_file, plan
from wakeline.controllers.vm.backup_calls import BackupCalls
from wakeline.controllers.vm.backups import buckets
from wakeline.controllers.vm.host_choice import Held, HostChoice, Request
from wakeline.controllers.vm.host_client import HostClient, raise_if_cancelled
from wakeline.controllers.vm.hosts_file import DEFAULT_HOST, HostEntry
from wakeline.drivers.abilities import (
    FetchesImages,
    Identifies,
    ImageSource,
    MeasuresSpace,
    Migrates,
    Progress,
    RemovesImages,
)
from wakeline.drivers.protocol import Blueprint, Driver, HostUnreachable, Owner, Server, Size, Usage
from wakeline_drivers.fake.driver import FakeDriver

logger = logging.getLogger("wakeline")

_CENSUS_LASTS = 2
_UNTIL_IT_SHOWS = 600
"""A reservation need only last until its host can show the server."""
_FOR_GOOD = 2**33
_SERVERS = TypeAdapter(list[Server])


class Hosts(BackupCalls):
    """The service through which the VM controller calls its hosts' drivers."""

    def __init__(
        self,
        drivers: Mapping[str, Driver],
        entries: Mapping[str, HostEntry] | None = None,
        worker: WorkerContext | None = None,
        file: Path | None = None,
        catalogue: Mapping[str, ImageSource] | None = None,
        backups: buckets.Bucket | None = None,
    ) -> None:
        """With `file`, cordons, labels and capacities are read again for each placement."""
        super().__init__({name: HostClient(name, each) for name, each in drivers.items()}, backups)
        self._drivers, self._worker, self._file = drivers, worker or WorkerContext(), file
        self._entries = {name: HostEntry() for name in drivers} | dict(entries or {})
        self._catalogue = dict(catalogue or {})
        self._parsed: bytes | None = None
        self._censuses: dict[str, asyncio.Task[list[Server] | None]] = {}
        self._aliases: dict[str, str] = {}
        """The UID of each restored VM, by that of its server's owner."""

    @classmethod
    def in_memory(cls, *names: str) -> Self:
        """Hosts of these names on the fake driver, for a test."""
        drivers = {name: FakeDriver.in_memory() for name in names or [DEFAULT_HOST]}
        return cls(drivers, backups=buckets.Memory())

    def inventory(self) -> list[str]:
        """The servers and the disks that the fake hosts have, and then the backups."""
        fakes = {name: d for name, d in self._drivers.items() if isinstance(d, FakeDriver)}
        held = [f"{each} on {name}" for name, fake in fakes.items() for each in fake.inventory()]
        return held + self._stored()

    @property
    def standings(self) -> list[tuple[str, HostEntry, str | None]]:
        """Each host, with why it does not answer, if it does not."""
        self._reread()
        return [
            (name, self._entries[name], client.problem) for name, client in self._clients.items()
        ]

    async def listen(self, changed: Changed) -> None:
        def heard(uid: str | None) -> None:
            changed(uid and self._aliases.get(uid, uid))

        async with asyncio.TaskGroup() as group:
            for each in self._clients.values():
                group.create_task(each.watch(heard))

    @query
    async def alias(self, owner_uid: str, vm_uid: str) -> None:
        """From now on, the events of that owner's server reconcile this VM."""
        self._aliases[owner_uid] = vm_uid

    @query
    async def fit(self, recipe: plan.Recipe, server: Server | None) -> plan.Fit:
        return plan.fit(recipe, server)

    @query
    async def keep_disks(self, hosts: list[str] | None) -> bool:
        """Whether any of these hosts, or by default of all, gives its servers disks."""
        return any("disk" in self._clients[each].features for each in hosts or self._clients)

    @query
    async def may_be_one_machine(self, host: str, other: str) -> bool:
        clients = self._clients[host], self._clients[other]
        if not all(each.has(Identifies) for each in clients):
            return True
        ids = [await each.able(Identifies, "identify itself").machine_id() for each in clients]
        return ids[0] == ids[1]

    @query
    async def host_with_any_of(self, owner: Owner) -> str | None:
        """One that has this owner's server, for whichever cluster it was made."""
        async for host, server in self._namesakes(owner):
            if server.owner.uid == owner.uid:
                return host
        return None

    @query
    async def namesakes(self, owner: Owner) -> dict[str, list[Server]]:
        """By host, those made for another VM of this owner's name, in whichever cluster."""
        found = dict[str, list[Server]]()
        async for host, server in self._namesakes(owner):
            found.setdefault(host, []).append(server)
        return found

    async def set_kept(self, installation: str, host: str, uid: str, is_kept: bool) -> None:
        """A kept server does not count against its host's capacity."""
        key, entry = host_choice.as_kept(host, uid), (host, 0, 0) if is_kept else None
        await self._decide(installation, key, lambda reserved: entry, _FOR_GOOD)

        def unless_it_is_here(reserved: dict[str, Held]) -> Held | None:
            return None if uid not in reserved or reserved[uid][0] == host else reserved[uid]

        if is_kept:  # The reservation of its creation may not have run out yet.
            await self._decide(installation, uid, unless_it_is_here)

    async def place(self, installation: str, request: Request) -> HostChoice:
        """Reserve room. Racing workers decide one after the other."""
        self._reread()
        names = [request.only] if request.only else list(self._clients)
        refusals = {name: self._objection(request, name) for name in names}
        return await self._reserve(installation, request, refusals)

    async def place_elsewhere(
        self, installation: str, request: Request, source: str, targets: list[str]
    ) -> HostChoice:
        """Reserve room for a guest that is to move, on one of these hosts."""
        self._reread()
        if not self._clients[source].has(Migrates):
            raise PermanentError("the driver of its host cannot migrate", reason="Unsupported")
        refusals = {
            name: self._objection(request, name)
            if self._clients[name].is_like(self._clients[source])
            else "has another driver"
            for name in targets
        }
        return await self._reserve(installation, request, refusals)

    @query
    async def lack_of_space(self, host: str, needed: int) -> str | None:
        """Why the host cannot take so many more bytes of disks, if it cannot."""
        self._reread()
        room = await self._room_for_disks(host)
        return None if room is None else host_choice.lack_of_space(needed, room)

    @query
    async def is_cordoned(self, host: str) -> bool:
        self._reread()
        return self._entries[host].cordoned

    async def release(self, installation: str, uid: str) -> None:
        await self._decide(installation, uid, lambda reserved: None)

    @query
    async def find(self, host: str, owner: Owner) -> Server | None:
        return await self._clients[host].ask(lambda driver: driver.find(owner))

    @query
    async def servers(self, host: str, installation: str, cluster: str | None) -> list[Server]:
        return await self._clients[host].ask(lambda driver: driver.servers(installation, cluster))

    @query
    async def usage(self, host: str, server: Server) -> Usage | None:
        return await self._clients[host].ask(lambda driver: driver.usage(server))

    async def prepare(self, host: str, image: str, needs: list[str]) -> bool:
        if lacking := [need for need in needs if need not in self._clients[host].features]:
            raise PermanentError(f"its host cannot do spec.{lacking[0]}", reason="Unsupported")
        return await self._clients[host].ask(lambda driver: driver.prepare(self._reference(image)))

    async def fetch(self, host: str, image: str) -> Progress:
        """The URL stays in here, since it may hold a credential."""
        driver = self._clients[host].able(FetchesImages, "fetch an image by its URL")
        return await driver.fetch(self._catalogue[image])

    @query
    async def unused_images(self, host: str) -> list[str]:
        if not self._clients[host].has(RemovesImages):
            return []
        listed = [each.reference for each in self._catalogue.values()]
        return await self._clients[host].able(RemovesImages, "remove images").unused_images(listed)

    async def remove_image(self, host: str, name: str) -> None:
        await self._clients[host].able(RemovesImages, "remove images").remove_image(name)

    @query
    async def check_disk(self, host: str, image: str, disk: int) -> None:
        await self._clients[host].ask(
            lambda driver: driver.check_disk(self._reference(image), disk)
        )

    async def create(self, host: str, owner: Owner, blueprint: Blueprint) -> Server:
        if blueprint.image in self._catalogue:
            blueprint = replace(blueprint, image=self._reference(blueprint.image))
        return await self._clients[host].driver.create(owner, blueprint)

    async def start(self, host: str, server: Server) -> Server:
        return await self._clients[host].driver.start(server)

    async def resize(self, host: str, server: Server, size: Size) -> Server:
        return await self._clients[host].driver.resize(server, size)

    async def stop(self, host: str, server: Server) -> None:
        await self._clients[host].driver.stop(server)

    async def remove(self, host: str, server: Server) -> None:
        await self._clients[host].driver.remove(server)

    async def _namesakes(self, owner: Owner) -> AsyncIterator[tuple[str, Server]]:
        for host in self._clients:
            for server in await self._census(host, owner.installation) or ():
                made_for = server.owner
                if replace(made_for, cluster=owner.cluster, uid=owner.uid) == owner != made_for:
                    yield host, server

    def _objection(self, request: Request, host: str) -> str | None:
        return host_choice.objection(request, self._entries[host], self._clients[host].features)

    async def _reserve(
        self, installation: str, request: Request, refusals: dict[str, str | None]
    ) -> HostChoice:
        willing = [name for name, refusal in refusals.items() if refusal is None]
        counted = await asyncio.gather(*(self._census(name, installation) for name in willing))
        candidates, rooms = {}, {}
        for name, servers in zip(willing, counted, strict=True):
            try:
                rooms[name] = await self._room_for_disks(name) if request.disk else None
            except ReconcileError as error:
                refusals[name] = f"cannot tell how much room it has: {describe(error)}"
                continue
            refusals[name] = "does not answer" if servers is None else "has no room"
            if servers is not None:
                capacity = self._entries[name].capacity
                candidates[name] = (capacity.size if capacity else None, servers)

        def choose(reserved: dict[str, Held]) -> Held | None:
            roomy = dict(candidates)
            for name, (_, servers) in candidates.items():
                if request.disk and (room := rooms[name]) is not None:
                    room -= host_choice.disks_to_come(name, servers, reserved, request.uid)
                    if why := host_choice.lack_of_space(request.disk, room):
                        refusals[name] = why
                        del roomy[name]
            if (host := host_choice.choose(request, roomy, reserved)) is None:
                return None
            held = (host, request.size.millicores, request.size.memory)
            return (*held, request.disk) if request.disk else held

        if chosen := await self._decide(installation, request.uid, choose):
            return HostChoice(chosen[0])
        return HostChoice(None, "; ".join(f"{name} {why}" for name, why in refusals.items()))

    async def _room_for_disks(self, host: str) -> int | None:
        if not (client := self._clients[host]).has(MeasuresSpace):
            return None
        space = await client.ask(lambda _: client.able(MeasuresSpace, "").space())
        return host_choice.room_for_disks(self._entries[host], space)

    async def _decide(
        self,
        installation: str,
        key: str,
        choose: Callable[[dict[str, Held]], Held | None],
        seconds: float = _UNTIL_IT_SHOWS,
    ) -> Held | None:
        pool = f"hosts of {installation}"
        chosen: Held | None = await self._worker.reserve(pool, key, choose, seconds=seconds)
        return chosen

    def _reference(self, image: str) -> str:
        return self._catalogue[image].reference if image in self._catalogue else image

    async def _census(self, host: str, installation: str) -> list[Server] | None:
        """Shared for a moment. What is made meanwhile has its reservation."""

        async def take() -> list[Server] | None:
            try:
                client = self._clients[host]
                return _SERVERS.validate_python(
                    await client.ask(lambda d: d.servers(installation, None))
                )
            except BaseException as error:  # One host's driver must not stop every placement.
                raise_if_cancelled()
                if not isinstance(error, HostUnreachable):
                    logger.warning("host %s: cannot count its servers: %s", host, describe(error))
                return None
            finally:
                asyncio.get_running_loop().call_later(_CENSUS_LASTS, self._censuses.pop, host)

        if host not in self._censuses:
            self._censuses[host] = asyncio.create_task(take())
        return await asyncio.shield(self._censuses[host])

    def _reread(self) -> None:
        """The file is parsed only when its bytes have changed."""
        if self._file is None:
            return
        parsed_last, self._parsed = self._parsed, None
        try:
            self._parsed = hosts_file.contents(self._file)
            if self._parsed != parsed_last:
                self._entries |= hosts_file.parse(self._file, self._parsed).hosts
                self._worker.warn("Hosts", None)
        except SetupError as error:
            self._worker.warn("Hosts", f"keeping the hosts as they were: {error}")
