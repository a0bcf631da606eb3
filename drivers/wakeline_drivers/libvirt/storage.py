"""The volumes of one directory pool, by blocking calls."""

import xml.etree.ElementTree as ET
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import libvirt

from wakeline import ReconcileError
from wakeline_drivers.libvirt.connection import unless
from wakeline_drivers.libvirt.trees import add, text

_NO_VOLUME = libvirt.VIR_ERR_NO_STORAGE_VOL
_MIB = 2**20
_PACKET = 2**17
_RANGE = 2**24
"""libvirt buffers a download without limit, so no more than this is asked for at once."""

_LOG_POOL = "wakeline-logs"
_LOG_FOLDER = "/var/log/libvirt/wakeline"
"""SELinux lets the log daemon write below /var/log/libvirt, and not beside the images."""


class Pool:
    def __init__(self, link: Any, pool: Any) -> None:
        self._link = link
        self._pool = pool

    @classmethod
    def named(cls, link: Any, name: str) -> Self:
        pool = _look_up(link, name)
        if pool is None or not pool.isActive():
            raise ReconcileError(
                f"its host has no running storage pool {name}: define and start it with virsh, "
                "or set the host's option pool",
                reason="NoPool",
            )
        return cls(link, pool)

    @classmethod
    def of_logs(cls, link: Any) -> Self:
        """It lets a log be read and deleted through libvirt, with no shell on the host."""
        if _look_up(link, _LOG_POOL) is None:
            root = ET.Element("pool", type="dir")
            add(root, "name", _LOG_POOL)
            add(add(root, "target"), "path", _LOG_FOLDER)
            try:
                link.storagePoolCreateXML(text(root), libvirt.VIR_STORAGE_POOL_CREATE_WITH_BUILD)
            except libvirt.libvirtError:
                if _look_up(link, _LOG_POOL) is None:  # Otherwise another worker was first.
                    raise
        return cls.named(link, _LOG_POOL)

    @cached_property
    def folder(self) -> str:
        return ET.fromstring(self._pool.XMLDesc()).findtext("target/path", "")

    def refresh(self) -> None:
        """Best effort: libvirt refuses while it is copying any volume of the pool."""
        with suppress(libvirt.libvirtError):
            self.refresh_surely()

    def refresh_surely(self) -> None:
        self._pool.refresh()

    def available(self) -> int:
        """The bytes that its file system has free."""
        self.refresh()
        return int(self._pool.info()[3])

    def find(self, name: str) -> Any:
        return unless(_NO_VOLUME, lambda: self._pool.storageVolLookupByName(name))

    def require(self, name: str) -> Any:
        return self._pool.storageVolLookupByName(name)

    def names(self, prefix: str) -> list[str]:
        listed = (each.name() for each in self._pool.listAllVolumes())
        return [name for name in listed if name.startswith(prefix)]

    def length(self, name: str) -> int | None:
        """Of its file, in bytes."""
        physical = libvirt.VIR_STORAGE_VOL_GET_PHYSICAL
        return unless(_NO_VOLUME, lambda: int(self.require(name).infoFlags(physical)[2]))

    def modified(self, name: str) -> float:
        about = ET.fromstring(self.require(name).XMLDesc())
        return float(about.findtext("target/timestamps/mtime", "0"))

    def base_of(self, name: str) -> str | None:
        """The name of the volume that a disk is laid over."""
        path = ET.fromstring(self.require(name).XMLDesc()).findtext("backingStore/path")
        return path and path.rpartition("/")[2]

    def create_file(self, name: str) -> bool:
        """An empty one. Returns whether this call made it."""
        if self.find(name) is not None:
            return False
        try:
            self._pool.createXML(text(_volume(name, 0, "raw")))
        except libvirt.libvirtError:
            if self.find(name) is None:
                raise
            return False
        return True

    def create_disk(self, name: str, capacity: int, base: Any = None) -> None:
        root = _volume(name, capacity, "qcow2")
        if base is not None:
            about = ET.fromstring(base.XMLDesc())
            form = about.find("target/format")
            backing = add(root, "backingStore")
            add(backing, "path", about.findtext("target/path"))
            add(backing, "format", type="raw" if form is None else form.get("type", "raw"))
        self._pool.createXML(text(root))

    def clone_disk(self, original: str, name: str, capacity: int) -> None:
        """The copy has no base. It takes as long as the disk is full."""
        self._pool.createXMLFrom(text(_volume(name, capacity, "qcow2")), self.require(original))

    def flush(self, name: str) -> None:
        """Make an uploaded qcow2 file outlast a power cut, which libvirt has no call for.

        A resize runs qemu-img, which checks the header and syncs the file. libvirt refuses a size
        below the file's own, so a full one grows a little. A disk that is laid over it does not.
        """
        if self._form(name) != "qcow2":
            self.refresh_surely()  # Until then libvirt takes it for the raw file that it began as.
        if self._form(name) != "qcow2":
            raise ReconcileError(f"the volume {name} is no qcow2 file", reason="CopyFailed")
        _, capacity, allocation = (volume := self.require(name)).info()
        volume.resize(capacity if allocation <= capacity else (allocation // _MIB + 2) * _MIB)

    def _form(self, name: str) -> str | None:
        element = ET.fromstring(self.require(name).XMLDesc()).find("target/format")
        return None if element is None else element.get("type")

    def delete(self, *names: str) -> None:
        for name in names:
            unless(_NO_VOLUME, lambda: self.require(name).delete())  # noqa: B023

    def read(self, name: str, start: int, end: int) -> Iterator[bytes]:
        for offset in range(start, end, _RANGE):
            stream = self._link.newStream()
            self.require(name).download(stream, offset, min(_RANGE, end - offset))
            packets = []
            while packet := stream.recv(_RANGE):
                packets.append(packet)
            stream.finish()
            yield b"".join(packets)

    def write(self, name: str, offset: int, chunks: Iterable[bytes]) -> None:
        """In order, so that the file's length tells how far an interrupted write has come."""
        stream = self._link.newStream()
        self.require(name).upload(stream, offset, 0)
        try:
            for chunk in chunks:
                sent = 0
                while sent < len(chunk):
                    sent += stream.send(chunk[sent : sent + _PACKET])
        finally:
            stream.finish()


def _look_up(link: Any, name: str) -> Any:
    return unless(libvirt.VIR_ERR_NO_STORAGE_POOL, lambda: link.storagePoolLookupByName(name))


def _volume(name: str, capacity: int, form: str) -> ET.Element:
    root = ET.Element("volume")
    add(root, "name", name)
    add(root, "capacity", capacity)
    target = add(root, "target")
    add(target, "format", type=form)
    if form == "qcow2":
        add(target, "compat", "1.1")  # In the older version, a copy's zeros take up room.
    return root
