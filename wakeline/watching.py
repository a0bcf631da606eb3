"""Saying which changes matter, and to which objects."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wakeline.resource import Resource

if TYPE_CHECKING:
    from kubernetes.client import V1LabelSelector


@dataclass(frozen=True, kw_only=True)
class Matching:
    """A mapper returns this to select our objects by their labels and fields.

    They are found by an index. `namespace` defaults to the changed object's, and `""` means any.
    """

    labels: Mapping[str, str] = field(default_factory=dict)
    selector: "str | V1LabelSelector | None" = None
    fields: Mapping[str, str | int | bool] = field(default_factory=dict)
    namespace: str | None = None


def generation_changed(old: Resource, new: Resource) -> bool:
    """A predicate for `filter_updates`: the spec has changed.

    It is always true for a kind that has no generation, such as ConfigMap.
    """
    return new.metadata.generation is None or old.metadata.generation != new.metadata.generation


def labels_changed(old: Resource, new: Resource) -> bool:
    """A predicate for `filter_updates`: the labels have changed."""
    return old.metadata.labels != new.metadata.labels


def annotations_changed(old: Resource, new: Resource) -> bool:
    """A predicate for `filter_updates`: the annotations have changed."""
    return old.metadata.annotations != new.metadata.annotations
