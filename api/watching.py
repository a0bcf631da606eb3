"""Saying which changes matter, and to which objects."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wakeline.resource import Resource

if TYPE_CHECKING:
    from kubernetes.client import V1LabelSelector


@dataclass(frozen=True, kw_only=True)
class Matching:
    """What a mapper returns for: each of our objects that has these labels and fields.

    They are found by an index. `namespace` defaults to the changed object's, and "" is any.
    """

    labels: Mapping[str, str] = field(default_factory=dict)
    selector: "str | V1LabelSelector | None" = None
    fields: Mapping[str, str | int | bool] = field(default_factory=dict)
    namespace: str | None = None


def generation_changed(old: Resource, new: Resource) -> bool:
    """The spec has changed. Always true of a kind that has no generation, such as ConfigMap."""
    return new.metadata.generation is None or old.metadata.generation != new.metadata.generation


def labels_changed(old: Resource, new: Resource) -> bool:
    return old.metadata.labels != new.metadata.labels


def annotations_changed(old: Resource, new: Resource) -> bool:
    return old.metadata.annotations != new.metadata.annotations
