"""What an API server has said of its kinds' plurals and scopes. No I/O.

A model may have guessed both. Calls and records keep the model's word, and requests get this.
"""

from typing import NamedTuple

from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json


class Served(NamedTuple):
    plural: str
    namespaced: bool


class Discovery:
    def __init__(self) -> None:
        self._kinds: dict[tuple[str, str], Served] = {}
        """By group, and by the plural that a model may have."""

    def learn(self, api_version: str, resources: list[Json]) -> set[str]:
        """Returns the resources and subresources, under each plural that leads to them."""
        group, names = api_version.rpartition("/")[0], {each["name"] for each in resources}
        served = set(names)
        for each in resources:
            if "/" not in each["name"] and "kind" in each:
                guess = builtin.plural_of(group, each["kind"])
                for plural in {each["name"], guess} - (names - {each["name"]}):
                    self._kinds[group, plural] = Served(each["name"], each["namespaced"])
                    served |= {plural, *[f"{plural}/status"] * (f"{each['name']}/status" in names)}
        return served

    def of(self, group: str, plural: str) -> Served | None:
        return self._kinds.get((group, plural))
