"""The backups of one VM's name, by blocking calls.

<namespace>/<vm>/backups/<stamp>.json       the description, written last: with it, a backup exists
<namespace>/<vm>/backups/<stamp>.damaged    why it can no longer be restored
<namespace>/<vm>/pieces/<stamp>/<sha256>    what that backup has added, and later ones may share
<namespace>/<vm>/work/<stamp>/              a backup that is under way, and how far it has got
<namespace>/<vm>/clusters/<id>              that cluster may restore those that others have made
"""

import hashlib
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError

from wakeline import PermanentError
from wakeline.controllers.vm.backup_names import STAMP, TIME_IN_A_STAMP
from wakeline.controllers.vm.backups import pieces
from wakeline.controllers.vm.backups.buckets import Bucket, refusing, unavailable
from wakeline.controllers.vm.backups.descriptions import Description, Extent, Index, Listed

_ABANDONED_AFTER = timedelta(days=14)
_UNREADABLE = "its description is damaged, or is of a later release"


class Damaged(PermanentError):
    def __init__(self, piece: str) -> None:
        super().__init__(f"its piece {piece} is missing or damaged", reason="BackupDamaged")
        self.piece = piece


class Archive:
    def __init__(self, bucket: Bucket, namespace: str, vm: str) -> None:
        self._bucket, self._names, self._home = bucket, (namespace, vm), f"{namespace}/{vm}"

    def listed(self) -> list[Listed]:
        """Oldest first."""
        keys = self._bucket.sizes(f"{self._home}/backups")
        stamps = sorted(x[1] for key in keys if (x := re.search(rf"/({STAMP})\.json$", key)))
        return list(filter(None, map(self.find, stamps)))

    def find(self, stamp: str) -> Listed | None:
        if (content := self._bucket.get(self._key(stamp, "json"))) is None:
            return None
        id = f"{self._names[1]}/{stamp}"
        try:
            description = Description.model_validate_json(content)
        except ValidationError:
            return Listed(id=id, damage=_UNREADABLE)
        if description.address != (*self._names, stamp):
            return Listed(id=id, damage="it was moved here from another folder of the store")
        damage = self._bucket.get(self._key(stamp, "damaged"))
        why = None if damage is None else damage.decode(errors="replace")[:200] or "it is damaged"
        return Listed(id=id, description=description, damage=why)

    def piece(self, name: str) -> bytes:
        content = self._bucket.get(f"{self._home}/pieces/{name}")
        if content is None or not name.endswith(hashlib.sha256(content).hexdigest()):
            raise Damaged(name)
        return content

    def add_piece(self, stamp: str, content: bytes) -> str:
        """It is not sent if an earlier try has left it there, and it is read back if it is."""
        name = f"{stamp}/{hashlib.sha256(content).hexdigest()}"
        if self._bucket.get(key := f"{self._home}/pieces/{name}") != content:
            self._put_surely(key, content)
        return name

    def index(self, name: str | None) -> Index:
        return Index.model_validate_json(pieces.unpack(self.piece(name or "")))

    def begin(self, stamp: str, vm_uid: str) -> None:
        """Before it reads any other backup. While this says so, no piece is collected."""
        for other in self._under_way() - {stamp}:
            if self._bucket.get(self._work(other, "begun")) in (None, vm_uid.encode()):
                self.clear_up(other)  # A VM makes one backup at a time.
        self._bucket.put(self._work(stamp, "begun"), vm_uid.encode())

    def note_progress(self, stamp: str, folder: str, part: Index) -> None:
        name = f"{folder}/{min(part.extents)}"
        self._bucket.put(self._work(stamp, name), part.model_dump_json().encode())

    def progress(self, stamp: str, folder: str) -> dict[int, Extent]:
        done = dict[int, Extent]()
        for key in self._bucket.sizes(self._work(stamp, folder)):
            with suppress(ValidationError):  # Those extents are done again.
                done |= Index.model_validate_json(self._bucket.get(key) or b"").extents
        return done

    def commit(self, description: Description, needed: set[str]) -> None:
        stamp, held = description.stamp, self._pieces()
        if needed - held.keys() or self._bucket.get(self._work(stamp, "begun")) is None:
            self.clear_up(stamp)
            raise unavailable("has lost a part of this backup: do all workers have the same one?")
        description.sent = sum(size for name, size in held.items() if name.startswith(stamp))
        content = description.model_dump_json(by_alias=True, exclude_none=True, indent=2).encode()
        try:
            self._put_surely(self._key(stamp, "json"), content)
        except PermanentError:
            self._bucket.delete([self._key(stamp, "json")])
            raise

    def clear_up(self, stamp: str) -> None:
        """After a backup has ended, well or not. Its mark goes first, so that it cannot commit."""
        self._bucket.delete([self._work(stamp, "begun")])
        self._bucket.delete(self._bucket.sizes(f"{self._home}/work/{stamp}"))

    def mark_damaged(self, damaged: set[str]) -> None:
        """Every backup that needs one of these pieces."""
        for each in self.listed():
            about = None if each.damage else each.description
            if about and (lost := damaged & self._needed_by(about)):
                why = str(Damaged(min(lost)))
                self._bucket.put(self._key(about.stamp, "damaged"), why.encode())

    def remove(self, stamp: str) -> None:
        """Its pieces stay until they are collected."""
        self._bucket.delete([self._key(stamp, "json"), self._key(stamp, "damaged")])

    def collect(self, now: datetime) -> bool:
        """Delete the pieces that no backup needs. Returns False while a backup is under way.

        The order makes it safe beside a backup that begins meanwhile: that adds no piece to the
        first list, and builds only on a backup of the last.
        """
        held = self._pieces()
        for stamp in self._under_way():
            if now - _time_of(stamp) < _ABANDONED_AFTER:
                return False
            self.clear_up(stamp)
        needed = set[str]()
        for each in self.listed():
            if each.description is None:
                raise self._unknown_needs(each.id, each.damage)
            try:
                needed |= self._needed_by(each.description, surely=not each.damage)
            except Damaged as error:
                self.mark_damaged({error.piece})
                raise self._unknown_needs(each.id, str(error)) from None
        self._bucket.delete(f"{self._home}/pieces/{name}" for name in held if name not in needed)
        return True

    def admit(self, cluster: str) -> None:
        self._bucket.put(f"{self._home}/clusters/{cluster}", b"")

    def dismiss(self, cluster: str) -> None:
        self._bucket.delete([f"{self._home}/clusters/{cluster}"])

    def admits(self, cluster: str) -> bool:
        return self._bucket.get(f"{self._home}/clusters/{cluster}") is not None

    def _needed_by(self, description: Description, *, surely: bool = False) -> set[str]:
        needed = {disk.index for disk in description.disks if disk.index}
        for name in sorted(needed):
            try:
                needed |= {x for each in self.index(name).extents.values() for x in each.pieces}
            except Damaged:
                if surely:
                    raise
        return needed

    def _unknown_needs(self, id: str, why: str | None) -> PermanentError:
        name = f"{self._names[0]}/{id}"
        return PermanentError(
            f"no room is freed in the store, since the backup {name} may need any of it: {why}. "
            f"To give that one up, run `wakeline backups remove {name}`",
            reason="BackupDamaged",
        )

    def _put_surely(self, key: str, content: bytes) -> None:
        self._bucket.put(key, content)
        if self._bucket.get(key) != content:
            raise refusing("gives back other bytes than it was given: check its disks")

    def _pieces(self) -> dict[str, int]:
        found = self._bucket.sizes(folder := f"{self._home}/pieces")
        return {key.removeprefix(f"{folder}/"): size for key, size in found.items()}

    def _under_way(self) -> set[str]:
        """Going by their files, since some servers keep a folder that is empty."""
        keys = self._bucket.sizes(f"{self._home}/work")
        return {x[1] for key in keys if (x := re.search(f"/work/({STAMP})/", key))}

    def _work(self, stamp: str, name: str) -> str:
        return f"{self._home}/work/{stamp}/{name}"

    def _key(self, stamp: str, ending: str) -> str:
        return f"{self._home}/backups/{stamp}.{ending}"


def _time_of(stamp: str) -> datetime:
    return datetime.strptime(stamp.rpartition("-")[0], TIME_IN_A_STAMP).replace(tzinfo=UTC)
