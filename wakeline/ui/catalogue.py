"""The newest state of each object in a log, and who owns whom. No I/O."""

import math
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any, cast

import msgspec

from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json, field_of
from wakeline._internal.objects.identity import Key
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.replay import standing
from wakeline.replay.standing import Standing

_MAX_TEXT = 2000
_VM = VirtualMachine.__kind__


@dataclass(slots=True)
class Entry:
    key: Key
    uid: str
    standing: Standing
    owners: list[str]
    """Their UIDs, or for a snapshot the label of its VM."""
    label: str
    text: str
    """What the filter searches, in lower case."""
    packed: bytes

    @property
    def document(self) -> Json:
        """Empty for Kubernetes' own kinds, which have no columns here and can be large."""
        return cast(Json, msgspec.msgpack.decode(self.packed)) if self.packed else {}

    @property
    def names(self) -> list[str]:
        """What its children know it by."""
        is_vm = (self.key.group, self.key.kind) == (_VM.group, _VM.name)
        return [self.uid, self.label] if is_vm else [self.uid]

    @classmethod
    def of(cls, event: Json) -> "Entry":
        key, document = Key.of(event).interned(), event["object"]
        found = standing.of(event)
        found = found._replace(summary=found.summary[:_MAX_TEXT])
        host = field_of(document, "status", "host") or ""
        is_kept = found.mood != "gone" and not builtin.is_own_group(key.group)
        return cls(
            key,
            event["uid"],
            found,
            _owners(document) or _subject(key, document),
            label=str(key),
            text=f"{key.kind} {key} {found} {host}".lower(),
            packed=msgspec.msgpack.encode(document) if is_kept else b"",
        )

    @classmethod
    def without_events(cls, key: Key) -> "Entry":
        """For a periodic task, which can be stuck as an object can."""
        unknown = Standing("plain", "", [])
        return cls(key, "", unknown, [], str(key), f"{key.kind} {key}".lower(), b"")


class Catalogue:
    def __init__(self, deleted_kept: float = math.inf) -> None:
        """The log erases deleted objects without a word, so a reader that stays needs a limit."""
        self.entries: dict[Key, Entry] = {}
        self._by_uid: dict[str, Key] = {}
        self._children: dict[str, set[Key]] = {}
        self._deleted: OrderedDict[Key, None] = OrderedDict()
        self._deleted_kept = deleted_kept

    def note(self, event: Json) -> None:
        entry = Entry.of(event)
        self._forget(entry.key)
        self.entries[entry.key] = entry
        for name in entry.names:
            self._by_uid[name] = entry.key
        if entry.standing.mood == "gone":
            self._deleted[entry.key] = None
            if len(self._deleted) > self._deleted_kept:
                self._forget(next(iter(self._deleted)))
        else:
            for owner in entry.owners:
                self._children.setdefault(owner, set()).add(entry.key)

    def _forget(self, key: Key) -> None:
        if (entry := self.entries.pop(key, None)) is None:
            return
        for name in entry.names:
            self._by_uid.pop(name, None)
        self._deleted.pop(key, None)
        for owner in self._children.keys() & entry.owners:
            self._children[owner].discard(key)
            if not self._children[owner]:
                del self._children[owner]

    def children(self, entry: Entry) -> list[Entry]:
        return [self.entries[key] for name in entry.names for key in self._children.get(name, ())]

    def owners(self, entry: Entry) -> list[Entry]:
        return [self.entries[self._by_uid[uid]] for uid in entry.owners if uid in self._by_uid]


def _owners(document: Json) -> list[str]:
    references: Any = document["metadata"].get("ownerReferences")
    listed = references if isinstance(references, list) else []
    return [str(uid) for each in listed if (uid := field_of(each, "uid"))]


def _subject(key: Key, document: Json) -> list[str]:
    """A snapshot has no owner, so that it outlasts its VM's object."""
    name = field_of(document, "spec", "vmName") if key.group == _VM.group else None
    return [str(key._replace(kind=_VM.name, name=str(name)))] if name else []
