"""Some of Kubernetes' own kinds, with the fields that controllers use most.

Other fields are carried along, and `Resource.untyped` or a model of your own covers other kinds.
"""

import base64

from pydantic import Field

from wakeline._internal.documents import Json
from wakeline.resource import Model, Resource

__all__ = ["ConfigMap", "Namespace", "Pod", "Secret"]


class Namespace(Resource, group="", version="v1", namespaced=False):
    pass


class ConfigMap(Resource, group="", version="v1"):
    data: dict[str, str] = Field(default_factory=dict)


class Secret(Resource, group="", version="v1"):
    data: dict[str, str] = Field(default_factory=dict, repr=False)
    """In base64, as Kubernetes keeps it."""
    string_data: dict[str, str] = Field(default_factory=dict, repr=False)
    """Plain text to write. It is sent as `data`, so that it can be compared with what is there."""

    def to_document(self) -> Json:
        document = super().to_document()
        for name, text in document.pop("stringData").items():
            document["data"][name] = base64.b64encode(text.encode()).decode()
        return document


class PodStatus(Model):
    phase: str = "Pending"
    container_statuses: list[Json] = Field(default_factory=list)


class Pod(Resource, group="", version="v1"):
    spec: Json = Field(default_factory=dict)
    status: PodStatus = Field(default_factory=PodStatus)
