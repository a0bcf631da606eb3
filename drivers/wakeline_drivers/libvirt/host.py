"""Domains and their volumes, by blocking calls on one connection.

A domain is defined before its volumes are made, and undefined after they are deleted, so that no
crash can leave a volume which no domain accounts for. A disk without a domain is therefore one
whose host has forgotten that, and it is never deleted to make way.
"""

import time
import xml.etree.ElementTree as ET
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any, Literal
from urllib.parse import urlsplit

import libvirt

from wakeline import ReconcileError
from wakeline.drivers.abilities import ROOT
from wakeline.drivers.protocol import Blueprint, CloudInit, Owner, Server, Size
from wakeline_drivers.libvirt import (
    base_images,
    definitions,
    endings,
    forgotten,
    guest,
    nocloud,
    saved_definitions,
    sizes,
    troubles,
    volumes,
)
from wakeline_drivers.libvirt.connection import unless
from wakeline_drivers.libvirt.definitions import Machine, Notes, Platform
from wakeline_drivers.libvirt.storage import Pool
from wakeline_drivers.libvirt.trees import text

_NO_DOMAIN = libvirt.VIR_ERR_NO_DOMAIN
_WITH_ALL_ITS_STATE = (
    libvirt.VIR_DOMAIN_UNDEFINE_MANAGED_SAVE
    | libvirt.VIR_DOMAIN_UNDEFINE_SNAPSHOTS_METADATA
    | libvirt.VIR_DOMAIN_UNDEFINE_NVRAM
)
_PAUSES_AGAIN_WITHIN = 1


class Host:
    def __init__(self, link: Any, machine: Machine) -> None:
        self.link = link
        self.machine = machine

    @cached_property
    def pool(self) -> Pool:
        return Pool.named(self.link, self.machine.pool)

    @cached_property
    def log_pool(self) -> Pool:
        """A user's own daemon can write nothing in /var/log."""
        is_system = urlsplit(self.link.getURI()).path == "/system"
        return Pool.of_logs(self.link) if is_system else self.pool

    @cached_property
    def platform(self) -> Platform:
        capabilities = ET.fromstring(self.link.getCapabilities())
        architecture = capabilities.findtext("host/cpu/arch", "")
        native = capabilities.findall(f"guest/arch[@name='{architecture}']/domain")
        kinds = [each.get("type", "") for each in native]
        hypervisor = "kvm" if "kvm" in kinds else next(iter(kinds), "qemu")
        return Platform(hypervisor, architecture, self.pool.folder, self.log_pool.folder)

    def domain(self, server: Server) -> Any:
        return unless(_NO_DOMAIN, lambda: self.link.lookupByUUIDString(server.id))

    def require(self, server: Server) -> Any:
        if (domain := self.domain(server)) is None:
            raise ReconcileError("the domain was removed meanwhile", reason="ServerGone")
        return domain

    def find(self, owner: Owner) -> Server | None:
        name = owner.server_name
        if self._named(name) is None:
            self.pool.refresh()  # A pool that was just mounted does not list its files yet.
            found = forgotten.server(self.pool, name, owner)
            if self._named(name) is None:  # Or another worker has made it meanwhile.
                return found if found and found.owner == owner else None
        server = unless(_NO_DOMAIN, lambda: self.describe(self.link.lookupByName(name)))
        return server if server and server.owner == owner else None

    def servers(self, installation: str) -> list[Server]:
        prefix = f"wl-{installation}-"
        with_volumes: set[str] = set()
        with suppress(ReconcileError):  # The pool is not running.
            with_volumes = {each.partition(".")[0] for each in self.pool.names(prefix)}
        ours = [each for each in self.link.listAllDomains() if each.name().startswith(prefix)]
        found = [unless(_NO_DOMAIN, partial(self._describe, each)) for each in ours]
        for name in sorted(with_volumes - {each.name() for each in ours}):
            found.append(forgotten.server(self.pool, name))
        return [server for server in found if server and server.owner.installation == installation]

    def describe(self, domain: Any) -> Server | None:
        if (server := self._describe(domain)) is None:
            return None
        if server.state == "running" and not server.addresses:
            # On a bridge the host leases nothing, nor does it know a guest that has moved in.
            server = replace(server, addresses=guest.addresses_told_by_agent(domain))
        root = configuration(domain)
        if not server.is_forgotten:
            self._save_definition(root)
        # A pool that is not running says nothing of its volumes, and must not hide the guest.
        with suppress(ReconcileError):
            server = replace(
                server,
                snapshots=self._snapshots_held(root) or None,
                trouble=troubles.trouble(domain, root, self.pool, self.log_pool),
            )
        return server

    def _describe(self, domain: Any) -> Server | None:
        """From the domain alone. A guest's agent may be slow to answer."""
        root = configuration(domain)
        notes = definitions.notes_in(root)
        if not notes or domain.name() != (owner := Owner(**notes["owner"])).server_name:
            return None
        state, reason = domain.state()
        ending = endings.learn(domain, root, notes.get("started", ""), state, reason)
        phase: Literal["created", "running", "paused", "stopped"] = "running"
        if state in (libvirt.VIR_DOMAIN_SHUTOFF, libvirt.VIR_DOMAIN_CRASHED):
            was_started_by_hand = ending and notes["revision"]
            phase = "stopped" if notes.get("started") or was_started_by_hand else "created"
        elif state == libvirt.VIR_DOMAIN_PAUSED:
            phase = "paused"
        live = phase in ("running", "paused")
        ending = (ending or endings.FORGOTTEN) if phase == "stopped" else ""
        has_left = not live and self._is_as_it_was_moved(root)
        return Server(
            id=domain.UUIDString(),
            owner=owner,
            state=phase,
            size=Size(**notes["size"]),
            revision=notes["revision"],
            started=datetime.fromisoformat(notes["started"]) if notes.get("started") else None,
            ending=ending,
            ended_well=ending == endings.SHUT_DOWN,
            running_size=_other_running_size(domain, notes) if live else None,
            addresses=guest.addresses_seen_by_host(domain) if live else [],
            disk=notes.get("disk") or self.root_size(domain),
            max_size=Size(**notes["maxSize"]) if "maxSize" in notes else None,
            snapshots=list(notes.get("snapshots", ())) or None,
            restored_by=notes.get("restoredBy"),
            restored_earlier_by=notes.get("restoredEarlierBy"),
            was_forced=ending == endings.FORCED_OFF or None,
            has_moved=ending == endings.MOVED or has_left or None,
            is_forgotten=not domain.isPersistent() or None,
            mac=definitions.mac_of(root),
            network=notes.get("network"),
            instance_id=notes.get("instanceId"),
            data_disks=definitions.data_disks_of(root) or None,
            is_blank=notes.get("blank"),
            copied_for=next(iter(notes.get("outgoing", ())), None),
            receives_for=notes.get("incoming", {}).get("token"),
        )

    def last_write(self, root: ET.Element) -> float:
        """To any of its disks, by the host's clock."""
        present = filter(self.pool.find, definitions.volumes_of(root).values())
        return max(map(self.pool.modified, present), default=0)

    def _is_as_it_was_moved(self, root: ET.Element) -> bool:
        """After a move while it was stopped. Someone may have started it here since."""
        moved = definitions.notes_in(root).get("movedAsOf")
        with suppress(ReconcileError):  # The pool is not running.
            return moved is not None and self.last_write(root) <= moved
        return True

    def _snapshots_held(self, root: ET.Element) -> list[str]:
        entries = definitions.notes_in(root).get("snapshots", {})
        return [
            id
            for id, entry in entries.items()
            if entry["state"] != "complete" or self.pool.length(entry["volume"])
        ]

    def _save_definition(self, root: ET.Element) -> None:
        """The pool may be full or not running. Each look at the guest tries again."""
        with suppress(libvirt.libvirtError, ReconcileError):
            if root.find("devices/disk") is not None and self.pool.find(definitions.disk_of(root)):
                saved_definitions.save(self.pool, root.findtext("name", ""), root)

    def _named(self, name: str) -> Any:
        return unless(_NO_DOMAIN, lambda: self.link.lookupByName(name))

    def capacity(self, domain: Any, disk: str = ROOT) -> int:
        """libvirt cannot tell that of a stopped domain of an earlier release."""
        root = configuration(domain)
        if domain.isActive():
            with suppress(libvirt.libvirtError):  # It may just have stopped.
                return int(domain.blockInfo(definitions.devices_of(root)[disk])[0])
        return int(self.pool.require(definitions.volumes_of(root)[disk]).info()[1])

    def root_size(self, domain: Any) -> int | None:
        """The notes of a domain of an earlier release do not say."""
        root = configuration(domain)
        if noted := definitions.notes_in(root).get("disk"):
            return int(noted)
        if root.find("devices/disk") is None:
            return None
        return unless(libvirt.VIR_ERR_NO_STORAGE_VOL, lambda: self.capacity(domain))

    def create(self, owner: Owner, blueprint: Blueprint) -> Server | None:
        name = owner.server_name
        if (found := self.find(owner)) and found.is_forgotten:
            return self._define_again(owner, blueprint)
        base, disk = None, blueprint.disk or 0
        if blueprint.image:
            base = base_images.find(self.pool, self.machine.pool, blueprint.image, blueprint.disk)
            disk = disk or base.info()[1]
        root = definitions.new(name, blueprint, self.machine, self.platform)
        notes = {"revision": "", "disk": disk, "blank": base is None or None}
        definitions.set_notes(root, definitions.first_notes(owner, blueprint) | notes)
        try:
            domain = self.link.defineXML(text(root))
        except libvirt.libvirtError:
            if self._named(name) is None:
                raise
            return self.find(owner)
        try:
            self.delete_remains(name)
        except ReconcileError:
            domain.undefine()  # Or its removal would take the other's disk along.
            raise
        self.pool.create_disk(name + definitions.DISK, disk, base)
        self.log_pool.create_file(name + definitions.SERIAL_LOG)
        self.pool.create_file(name + definitions.SEED)
        self._write_seed(owner, root, blueprint.cloud_init or CloudInit())
        return self.describe(self.note(domain, revision=blueprint.revision))

    def _define_again(self, owner: Owner, blueprint: Blueprint) -> Server | None:
        name = owner.server_name
        running = self._named(name)  # A guest that is undefined runs on, until it stops.
        if running is not None and saved_definitions.load(self.pool, name) is None:
            root = configuration(running)
        else:
            root = forgotten.definition(self.pool, owner, blueprint, self.machine, self.platform)
        self.log_pool.create_file(name + definitions.SERIAL_LOG)
        if self.pool.create_file(name + definitions.SEED):
            self._write_seed(owner, root, CloudInit())
        return self.describe(self.redefine(root))

    def _write_seed(self, owner: Owner, root: ET.Element, data: CloudInit) -> None:
        instance_id = definitions.notes_in(root).get("instanceId")
        seed = nocloud.disk(owner, data, instance_id, definitions.mac_of(root))
        self.pool.write(owner.server_name + definitions.SEED, 0, [seed])

    def start(self, server: Server) -> Server | None:
        domain = self.require(server)
        if (found := self._describe(domain)) and found.has_moved:
            raise ReconcileError("its guest has moved to another host", reason="Moved")
        if found and found.is_blank:
            raise ReconcileError("its disk has not been restored yet", reason="Blank")
        if troubles.lacks_room(domain):
            domain.resume()
            time.sleep(_PAUSES_AGAIN_WITHIN)  # As it does if the pool is still full.
        elif not domain.isActive():
            root = configuration(domain)
            before = definitions.notes_in(root)
            if definitions.is_outdated(root):
                definitions.upgrade(root, self.platform)
            definitions.add_panic_device(root, self.platform)
            logged = self.log_pool.length(domain.name() + definitions.SERIAL_LOG)
            # Noted first: a guest that has run must never pass for one that holds no data.
            now = datetime.now(UTC).isoformat()
            domain = self.redefine(root, started=now, bootedWith=before["size"], logAt=logged)
            try:
                self._boot(domain)
            except libvirt.libvirtError:
                if not domain.isActive():
                    self.note(domain, started=before.get("started"))
                raise
        return self.describe(domain)

    def _boot(self, domain: Any) -> None:
        try:
            domain.create()
        except libvirt.libvirtError as error:
            if not (definitions.AGENT in str(error) and "too long" in str(error)):
                raise
            # A user's own daemon keeps the agent's socket in their home, whose path may be long.
            definitions.drop_agent(root := configuration(domain))
            self.redefine(root).create()

    def force_off(self, server: Server) -> None:
        if domain := self.domain(server):
            unless(libvirt.VIR_ERR_OPERATION_INVALID, domain.destroy)

    def remove(self, server: Server) -> None:
        if domain := self.domain(server):
            self.force_off(server)
            self._let_go_of_data_disks(domain)
            self._delete_volumes(server.owner.server_name)
            unless(_NO_DOMAIN, lambda: domain.undefineFlags(_WITH_ALL_ITS_STATE))
        elif (found := self.find(server.owner)) and found.is_forgotten and found.id == server.id:
            self._delete_volumes(server.owner.server_name)

    def _let_go_of_data_disks(self, domain: Any) -> None:
        root = configuration(domain)
        disks = definitions.data_disks_of(root)
        if definitions.notes_in(root).get("arriving"):  # They were only made for a guest to come.
            for disk in disks:
                self.delete_data_disk(disk.id)
        elif disks and domain.isPersistent():
            self.delete_unused(self.redefine(root, outgoing=None, incoming=None, nextDisks=None))

    def delete_data_disk(self, id: str) -> None:
        """Its base goes last, so that nothing can pass for the disk and lack that."""
        names = self.pool.names(volumes.prefix_of_data_disk(id))
        self.pool.delete(*sorted(names, key=volumes.is_a_copy))

    def delete_unused(self, domain: Any, without: str | None = None) -> None:
        volumes.delete_unused(self.pool, lambda: configuration(domain), without)

    def note(self, domain: Any, **notes: object) -> Any:
        return self.redefine(configuration(domain), **notes)

    def redefine(self, root: ET.Element, **notes: object) -> Any:
        """The XML and the notes change in one step. A note that is `None` is dropped."""
        definitions.set_notes(root, definitions.notes_in(root) | notes)
        domain = self.link.defineXML(text(root))
        self._save_definition(configuration(domain))
        return domain

    def delete_remains(self, server_name: str) -> None:
        """A log or a cloud-init disk that has outlived its server. It refuses if there is data."""
        if forgotten.disks(self.pool, server_name):
            message = "the pool has a disk with this VM's name, which is not this VM's"
            raise ReconcileError(message, reason="NameTaken")
        self._delete_volumes(server_name)

    def _delete_volumes(self, server_name: str) -> None:
        if self.log_pool is not self.pool:
            self.log_pool.refresh()  # The log daemon makes files of its own, as it rotates.
        for pool in {self.pool, self.log_pool}:
            pool.delete(*pool.names(f"{server_name}."))


def configuration(domain: Any) -> ET.Element:
    """As it will be at its next start."""
    return ET.fromstring(domain.XMLDesc(libvirt.VIR_DOMAIN_XML_INACTIVE))


def notes_of(domain: Any) -> Notes:
    return definitions.notes_in(configuration(domain))


def _other_running_size(domain: Any, notes: Notes) -> Size | None:
    wanted = Size(**notes["size"])
    booted_with = Size(**notes["bootedWith"]) if "bootedWith" in notes else wanted
    live = ET.fromstring(domain.XMLDesc())
    if (running := sizes.running(live, wanted)) == wanted:
        return None
    # In its owner's own figures, if it has not changed since its start.
    return booted_with if sizes.running(live, booted_with) == booted_with else running
