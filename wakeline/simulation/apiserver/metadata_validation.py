"""The rules for names, labels, annotations, finalizers and owners, which hold for every kind."""

import re
from collections.abc import Iterator, Mapping

from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Kind
from wakeline.simulation.apiserver.builtin_schemas import DNS_LABEL
from wakeline.simulation.apiserver.schemas import Violation

_SUBDOMAIN = rf"{DNS_LABEL}(\.{DNS_LABEL})*"
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_QUALIFIED = re.compile(rf"({_SUBDOMAIN}/)?{_WORD}")
_LABEL_VALUE = re.compile(f"({_WORD})?")
_STANDARD_FINALIZERS = ("kubernetes", "orphan", "foregroundDeletion")
_MAX_ANNOTATIONS = 256 * 1024

_USUAL_NAME = _SUBDOMAIN, 253, "lower-case letters, digits, '-' and '.'"
_WITHOUT_DOTS = DNS_LABEL, 63, "lower-case letters, digits and '-'"
_NAMES = {
    ("", "Namespace"): _WITHOUT_DOTS,
    ("", "Service"): (f"(?=[a-z]){DNS_LABEL}", 63, "a letter, and then letters, digits and '-'"),
    ("apps", "StatefulSet"): _WITHOUT_DOTS,
    ("batch", "CronJob"): (_SUBDOMAIN, 52, _USUAL_NAME[2]),
}
_FREE_NAMES = ("rbac.authorization.k8s.io", "certificates.k8s.io")


def violations(kind: Kind, metadata: Json, old: Json | None) -> Iterator[Violation]:
    """`old` is the metadata before an update."""
    if old is None and kind.group not in _FREE_NAMES:
        pattern, longest, allowed = _NAMES.get((kind.group, kind.name), _USUAL_NAME)
        if len(metadata["name"]) > longest:
            yield Violation("metadata.name", f"may have at most {longest} characters")
        elif not re.fullmatch(pattern, metadata["name"]):
            problem = f"must be of {allowed}, and begin and end with a letter or a digit"
            yield Violation("metadata.name", problem)
    yield from of_notes(metadata, "metadata")
    for name in metadata.get("finalizers", ()):
        needs_domain = builtin.is_own_group(kind.group) and name not in _STANDARD_FINALIZERS
        if not _QUALIFIED.fullmatch(name) or (needs_domain and "/" not in name):
            yield Violation("metadata.finalizers", f"{name!r} must be like example.com/name")
    owners = metadata.get("ownerReferences", ())
    if sum(bool(each.get("controller")) for each in owners) > 1:
        yield Violation("metadata.ownerReferences", "only one owner can be the controller")
    if old and "deletionTimestamp" in old:
        for added in sorted({*metadata.get("finalizers", ())} - {*old.get("finalizers", ())}):
            yield Violation("metadata.finalizers", f"{added} cannot be added during a deletion")


def of_notes(metadata: Json, path: str) -> Iterator[Violation]:
    yield from of_labels(metadata.get("labels", {}), f"{path}.labels")
    annotations = metadata.get("annotations", {})
    for key in annotations:
        if not _QUALIFIED.fullmatch(key.lower()):
            yield Violation(f"{path}.annotations", f"{key!r} is not a valid key")
    if sum(len(key) + len(value) for key, value in annotations.items()) > _MAX_ANNOTATIONS:
        yield Violation(f"{path}.annotations", "may have 256 KiB at most")


def of_labels(labels: Mapping[str, str], path: str) -> Iterator[Violation]:
    for key, value in labels.items():
        if not _QUALIFIED.fullmatch(key):
            yield Violation(path, f"{key!r} is not a valid key")
        if not _LABEL_VALUE.fullmatch(value):
            problem = "must be at most 63 letters, digits, '-', '_' and '.', with none of those "
            yield Violation(f"{path}[{key}]", problem + "signs at either end")
