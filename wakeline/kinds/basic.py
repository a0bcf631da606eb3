"""The four kinds that most controllers use, with their usual fields. Others are carried along.

They need none of the `kubernetes` package's models. `core_v1` has them with every field typed.
"""

import base64

from pydantic import Field

from wakeline._internal.encoding import fields
from wakeline._internal.objects.documents import Json
from wakeline.resource import Model, Resource


class Namespace(Resource, group="", version="v1", namespaced=False):
    __undeclared__ = ("apiVersion", "kind", "spec", "status")


class ConfigMap(Resource, group="", version="v1"):
    __undeclared__ = ("apiVersion", "kind", "binaryData", "immutable")

    data: dict[str, str] = Field(default_factory=dict)


class Secret(Resource, group="", version="v1"):
    data: dict[str, str] = Field(default_factory=dict, repr=False)
    """In base64, as Kubernetes keeps it."""
    string_data: dict[str, str] = Field(default_factory=dict, repr=False)
    """Plain text to write. It is sent as `data`, so that it can be compared with what is there."""
    type: str | None = Field(default=None, exclude_if=fields.is_none)
    immutable: bool | None = Field(default=None, exclude_if=fields.is_none)

    def text(self, key: str) -> str | None:
        """One entry of `data`, as plain text."""
        return base64.b64decode(self.data[key]).decode() if key in self.data else None

    def to_document(self) -> Json:
        document = super().to_document()
        for name, text in document.pop("stringData").items():
            document["data"][name] = base64.b64encode(text.encode()).decode()
        return document


class PodStatus(Model):
    __undeclared__ = None

    phase: str = "Pending"
    container_statuses: list[Json] = Field(default_factory=list)


class Pod(Resource, group="", version="v1"):
    spec: Json = Field(default_factory=dict)
    status: PodStatus = Field(default_factory=PodStatus)
