"""Domains and volumes, by blocking calls on one connection.

A domain is defined before its volumes are made, and undefined after they are deleted, so that no
crash can leave a volume which no domain accounts for.
"""

import xml.etree.ElementTree as ET
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, Literal

import libvirt

from wakeline import PermanentError, ReconcileError
from wakeline.drivers.libvirt import documents
from wakeline.drivers.libvirt.connection import unless
from wakeline.drivers.libvirt.documents import Machine
from wakeline.drivers.protocol import Blueprint, CloudInit, Owner, Server, Size

_NO_DOMAIN, _NO_VOLUME = libvirt.VIR_ERR_NO_DOMAIN, libvirt.VIR_ERR_NO_STORAGE_VOL
_WITH_ALL_ITS_STATE = (
    libvirt.VIR_DOMAIN_UNDEFINE_MANAGED_SAVE
    | libvirt.VIR_DOMAIN_UNDEFINE_SNAPSHOTS_METADATA
    | libvirt.VIR_DOMAIN_UNDEFINE_NVRAM
)
_ENDINGS = {
    libvirt.VIR_DOMAIN_SHUTOFF_SHUTDOWN: "shut down",
    libvirt.VIR_DOMAIN_SHUTOFF_DESTROYED: "was forced off",
    libvirt.VIR_DOMAIN_SHUTOFF_CRASHED: "crashed",
}


class Host:
    def __init__(self, link: Any, machine: Machine) -> None:
        self._link, self._machine = link, machine

    def domain(self, server: Server) -> Any:
        return unless(_NO_DOMAIN, lambda: self._link.lookupByUUIDString(server.id))

    def require(self, server: Server) -> Any:
        if (domain := self.domain(server)) is None:
            raise ReconcileError("the domain was removed meanwhile", reason="ServerGone")
        return domain

    def find(self, owner: Owner) -> Server | None:
        server = unless(
            _NO_DOMAIN, lambda: self.describe(self._link.lookupByName(owner.server_name))
        )
        return server if server and server.owner == owner else None

    def servers(self, installation: str) -> list[Server]:
        ours = [
            d for d in self._link.listAllDomains() if d.name().startswith(f"wl-{installation}-")
        ]
        found = (unless(_NO_DOMAIN, lambda d=d: self.describe(d)) for d in ours)  # type: ignore[misc]
        return [server for server in found if server and server.owner.installation == installation]

    def describe(self, domain: Any) -> Server | None:
        notes: dict[str, Any] = documents.notes_in(_configuration(domain))
        if not notes or domain.name() != (owner := Owner(**notes["owner"])).server_name:
            return None
        (state, reason), size = domain.state(), Size(**notes["size"])
        phase: Literal["created", "running", "paused", "stopped"] = "running"
        if state in (libvirt.VIR_DOMAIN_SHUTOFF, libvirt.VIR_DOMAIN_CRASHED):
            phase = "stopped" if notes.get("started") else "created"
        elif state == libvirt.VIR_DOMAIN_PAUSED:
            phase = "paused"
        live = phase in ("running", "paused")
        booted_with = Size(**notes.get("bootedWith", notes["size"]))
        ending = _ENDINGS.get(reason, "stopped for a reason that its host has forgotten")
        return Server(
            id=domain.UUIDString(),
            owner=owner,
            state=phase,
            size=size,
            revision=notes["revision"],
            started=datetime.fromisoformat(notes["started"]) if notes.get("started") else None,
            ending=ending if phase == "stopped" else "",
            ended_well=phase == "stopped" and reason == libvirt.VIR_DOMAIN_SHUTOFF_SHUTDOWN,
            running_size=booted_with if live and booted_with != size else None,
            addresses=self._addresses(domain) if live else [],
        )

    def base_image(self, image: str, disk: int | None) -> Any:
        """By name, in the operator's pool alone. Another VM's disk is no image."""
        pool, found = self._pool(), None
        if "/" not in image and not image.startswith("wl-"):
            found = unless(_NO_VOLUME, lambda: pool.storageVolLookupByName(image))
            if found is None:
                pool.refresh()  # Someone may just have copied it there.
                found = unless(_NO_VOLUME, lambda: pool.storageVolLookupByName(image))
        if found is None:
            message = f"cannot pull {image}: the pool {self._machine.pool} has no such base image"
            raise ReconcileError(message, reason="ImagePullFailed")
        if disk and disk < (least := found.info()[1]):
            raise PermanentError(f"spec.disk is below the image's {least} bytes", reason="Invalid")
        return found

    def create(self, owner: Owner, blueprint: Blueprint) -> Server | None:
        name, pool, base = (
            owner.server_name,
            self._pool(),
            self.base_image(blueprint.image, blueprint.disk),
        )
        folder = ET.fromstring(pool.XMLDesc()).findtext("target/path") or ""
        root = documents.domain(name, blueprint.size, self._machine, self._kind(), folder)
        documents.set_notes(
            root, {"owner": asdict(owner), "size": asdict(blueprint.size), "revision": ""}
        )
        try:
            domain = self._link.defineXML(documents.text(root))
        except libvirt.libvirtError:
            if unless(_NO_DOMAIN, lambda: self._link.lookupByName(name)) is None:
                raise
            return self.find(owner)
        self._delete_volumes(name)  # Those of a domain that was undefined by hand.
        backing = ET.fromstring(base.XMLDesc())
        pool.createXML(
            documents.volume(name + documents.DISK, blueprint.disk or base.info()[1], backing)
        )
        pool.createXML(documents.volume(name + documents.SERIAL_LOG, 0))
        seed = documents.nocloud_disk(owner, blueprint.cloud_init or CloudInit())
        self._upload(pool.createXML(documents.volume(name + documents.SEED, len(seed))), seed)
        return self.describe(self._redefine(domain, revision=blueprint.revision))

    def start(self, server: Server) -> Server | None:
        if not (domain := self.require(server)).isActive():
            # Noted first: a guest that has run must never pass for one that holds no data.
            notes, now = documents.notes_in(_configuration(domain)), datetime.now(UTC).isoformat()
            domain = self._redefine(domain, started=now, bootedWith=notes["size"])
            try:
                domain.create()
            except libvirt.libvirtError:
                if not domain.isActive():
                    self._redefine(domain, started=notes.get("started"))
                raise
        return self.describe(domain)

    def resize(self, server: Server, size: Size) -> Server | None:
        return self.describe(self._redefine(self.require(server), size))

    def force_off(self, server: Server) -> None:
        if domain := self.domain(server):
            unless(libvirt.VIR_ERR_OPERATION_INVALID, domain.destroy)

    def remove(self, server: Server) -> None:
        if domain := self.domain(server):
            self.force_off(server)
            self._delete_volumes(server.owner.server_name)
            unless(_NO_DOMAIN, lambda: domain.undefineFlags(_WITH_ALL_ITS_STATE))

    def _redefine(self, domain: Any, size: Size | None = None, **more: object) -> Any:
        root = _configuration(domain)
        if size:
            documents.set_size(root, size)
            more["size"] = asdict(size)
        documents.set_notes(root, documents.notes_in(root) | more)
        return self._link.defineXML(documents.text(root))

    def _delete_volumes(self, name: str) -> None:
        pool = self._pool()
        for suffix in documents.VOLUMES:
            unless(_NO_VOLUME, lambda: pool.storageVolLookupByName(name + suffix).delete())  # noqa: B023

    def _upload(self, volume: Any, content: bytes) -> None:
        stream = self._link.newStream()
        volume.upload(stream, 0, len(content))
        sent = 0
        while sent < len(content):
            sent += stream.send(content[sent : sent + 2**17])
        stream.finish()

    def _addresses(self, domain: Any) -> list[str]:
        if not self._machine.network:
            return []
        leases = libvirt.VIR_DOMAIN_INTERFACE_ADDRESSES_SRC_LEASE
        found = unless(libvirt.VIR_ERR_OPERATION_INVALID, lambda: domain.interfaceAddresses(leases))
        return [each["addr"] for nic in (found or {}).values() for each in nic["addrs"] or ()]

    def _kind(self) -> str:
        capabilities = ET.fromstring(self._link.getCapabilities())
        native = f"guest/arch[@name='{capabilities.findtext('host/cpu/arch')}']/domain"
        kinds = [each.get("type", "") for each in capabilities.findall(native)]
        return "kvm" if "kvm" in kinds else next(iter(kinds), "qemu")

    def _pool(self) -> Any:
        return self._link.storagePoolLookupByName(self._machine.pool)


def _configuration(domain: Any) -> ET.Element:
    return ET.fromstring(domain.XMLDesc(libvirt.VIR_DOMAIN_XML_INACTIVE))
