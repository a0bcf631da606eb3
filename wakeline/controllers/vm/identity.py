"""Which server is a VM's, and which copy is a snapshot's, even after a restore. No I/O.

Both are made under their object's UID, and an object that is restored from a backup gets a new
one. So each object carries its first UID in an annotation, with the namespace and the name for
which that holds. A manifest that is copied under another name therefore finds nothing.
"""

import re

from wakeline import Metadata
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.drivers.protocol import Owner

ANNOTATION = "cloudnative.tw/origin"

_UID = re.compile(r"[A-Za-z0-9-]{1,64}")
"""The annotation is a user's text, and the UID becomes a part of a server's name."""


def mark(names: Metadata, uid: str) -> str:
    return f"{names.namespace}/{names.name}/{uid}"


def first_uid(names: Metadata) -> str:
    return _marked_uid(names.namespace, names.name, names.annotations) or names.uid


def lacking_marks(names: Metadata) -> dict[str, str]:
    if _marked_uid(names.namespace, names.name, names.annotations):
        return {}
    return {ANNOTATION: mark(names, names.uid)}


def owner(vm: VirtualMachine, installation: str, cluster: str) -> Owner:
    """The status goes first: a `kubectl replace` drops the annotation."""
    names, origin = vm.metadata, vm.status.origin
    uid = origin.uid if origin and _UID.fullmatch(origin.uid) else first_uid(names)
    made_in = (origin and origin.cluster) or cluster
    return Owner(installation, made_in, names.namespace, names.name, uid)


def _marked_uid(namespace: str, name: str, annotations: dict[str, str]) -> str | None:
    place, _, uid = annotations.get(ANNOTATION, "").rpartition("/")
    return uid if place == f"{namespace}/{name}" and _UID.fullmatch(uid) else None
