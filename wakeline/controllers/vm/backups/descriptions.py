"""What a backup says of itself. docs/reference/formats.md describes it."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AwareDatetime, Field

from wakeline import Model
from wakeline.controllers.vm.backup_names import NAME, STAMP

PieceName = Annotated[str, Field(pattern=rf"^{STAMP}/[0-9a-f]{{64}}$")]
"""The backup that has written it, and its SHA-256."""


class Address(NamedTuple):
    """Every key begins with the namespace, which no user's text can change."""

    namespace: str
    vm: str
    stamp: str

    @property
    def id(self) -> str:
        return f"{self.vm}/{self.stamp}"

    @classmethod
    def of(cls, namespace: str, id: str) -> Self | None:
        found = re.fullmatch(f"({NAME})/({STAMP})", id)
        return cls(namespace, found[1], found[2]) if found else None


class Extent(Model):
    sha256: str
    pieces: list[PieceName]


class Index(Model):
    """Of one disk. An extent that it lacks is all zeros."""

    size: int
    extents: dict[int, Extent]


class StoredDisk(Model):
    name: str
    size: int
    disk_name: str | None = None
    """Of its VirtualMachineDisk."""
    index: PieceName | None = None


class Description(Model):
    format: Literal[1] = 1
    namespace: str
    vm: str
    stamp: str
    cluster: str
    vm_uid: str
    server_uid: str
    is_scheduled: bool = False
    taken: AwareDatetime
    frozen: bool = False
    spec: dict[str, Any]
    mac: str | None = None
    instance_id: str
    disks: list[StoredDisk]
    sent: int = 0
    """The bytes that it has added to the store."""

    @property
    def address(self) -> Address:
        return Address(self.namespace, self.vm, self.stamp)


class Listed(Model):
    """A backup, as the store has it now."""

    id: str
    description: Description | None = None
    """`None` if that cannot be read."""
    damage: str | None = None

    def is_of(self, vm_uid: str, server_uid: str) -> bool:
        """And not of an earlier VM of that name, or of another cluster's."""
        about = self.description
        return about is not None and (about.vm_uid == vm_uid or about.server_uid == server_uid)
