"""How kinds and objects are named."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

DEFAULT_CLUSTER = "default"
SHAPE = "wakeline/fields"
"""The annotation of what `ensure` has applied."""
OWN_LABEL = "wakeline/self"
"""On what Wakeline itself needs in order to start. Its value is the installation."""
TASK = "(task)"
"""The kind in the key of a periodic task. No real kind has brackets."""


@dataclass(frozen=True)
class Kind:
    group: str
    version: str
    name: str
    plural: str
    namespaced: bool = True

    @cached_property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @cached_property
    def path(self) -> str:
        """How requests name this kind: `v1/pods`, `apps/v1/deployments`."""
        return f"{self.api_version}/{self.plural}"

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


class Key(NamedTuple):
    """A name in a cluster. It outlives any one object: a UID tells incarnations apart."""

    cluster: str
    group: str
    kind: str
    namespace: str
    name: str

    @staticmethod
    def of(record: Mapping[str, Any]) -> "Key":
        """From the fields that each record of the log and the journal has."""
        return Key._make(_KEY_FIELDS(record))

    @staticmethod
    def of_object(cluster: str, kind: Kind, document: Mapping[str, Any]) -> "Key":
        names = document["metadata"]
        return Key(cluster, kind.group, kind.name, names.get("namespace", ""), names["name"])

    def interned(self) -> "Key":
        """For one that is kept: most keys differ in their name alone."""
        return Key._make([*map(sys.intern, self[:-1]), self.name])

    def is_within(self, namespace: str) -> bool:
        """No namespace means all of them. A cluster-scoped object is within any."""
        return not namespace or self.namespace in ("", namespace)

    def __str__(self) -> str:
        name = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return name if self.cluster == DEFAULT_CLUSTER else f"{self.cluster}:{name}"


_KEY_FIELDS = itemgetter(*Key._fields)


def about(part: str, cluster: str) -> str:
    """What logs and probes call one cluster's part of something."""
    return part if cluster == DEFAULT_CLUSTER else f"{part} in {cluster}"
