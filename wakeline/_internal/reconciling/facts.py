"""What a context needs to know of its controller."""

from collections.abc import Mapping
from dataclasses import dataclass

from wakeline._internal.objects.identity import Kind
from wakeline.resource import Resource


@dataclass(frozen=True)
class ControllerFacts:
    name: str
    owns: tuple[type[Resource], ...]
    verbs: Mapping[Kind, frozenset[str]]
    """What it may do with each kind that it has declared."""
    subresources: frozenset[tuple[Kind, str]]

    def is_owner_of(self, kind: Kind) -> bool:
        return any(each.__kind__ == kind for each in self.owns)

    def allows(self, verb: str, kind: Kind) -> bool:
        return verb in self.verbs.get(kind, ())
