"""What a Pod takes from ConfigMaps and Secrets, and which of that it reads only once. No I/O."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wakeline._internal.objects.documents import Json
from wakeline.simulation.apiserver.builtin_defaults import containers
from wakeline.simulation.apiserver.storage import Place

CONFIG_MAPS = "v1/configmaps"
SECRETS = "v1/secrets"

_RESOURCES = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), CONFIG_MAPS),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), SECRETS),
}

IN_A_VOLUME = "a volume"
"""The kubelet keeps such files current, but a program may not read them again."""


class Source(NamedTuple):
    place: Place
    key: str | None
    """`None` for all of its entries."""
    is_optional: bool
    how: str

    @property
    def name(self) -> str:
        return f"{'Secret' if self.place.resource == SECRETS else 'ConfigMap'} {self.place.name}"

    def entries(self, objects: Mapping[Place, Json]) -> Json | None:
        """`None` if the object is not there."""
        if self.place not in objects:
            return None
        data = objects[self.place].get("data", {})
        return {key: value for key, value in data.items() if self.key in (None, key)}


def sources(pod: Json) -> Iterator[Source]:
    for holder, how in _holders(pod["spec"]):
        for field in (each for each in holder if each in _RESOURCES):
            reference = holder[field]
            name = reference.get("name") or reference.get("secretName", "")
            place = Place(_RESOURCES[field], pod["metadata"]["namespace"], name)
            yield Source(place, reference.get("key"), bool(reference.get("optional")), how)


def _holders(spec: Json) -> Iterator[tuple[Json, str]]:
    mounts = (mount for each in containers(spec) for mount in each.get("volumeMounts", ()))
    by_sub_path = {each["name"] for each in mounts if each.get("subPath")}
    for volume in spec.get("volumes", ()):
        yield volume, "a subPath" if volume["name"] in by_sub_path else IN_A_VOLUME
    for container in containers(spec):
        values = (each.get("valueFrom", {}) for each in container.get("env", ()))
        for holder in (*container.get("envFrom", ()), *values):
            yield holder, "its environment"
