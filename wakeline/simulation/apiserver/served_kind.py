"""What the API server knows of one kind."""

from dataclasses import dataclass
from functools import cache

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Kind
from wakeline._internal.serving import crd
from wakeline.resource import Resource
from wakeline.simulation.apiserver import builtin_schemas, schemas

_WITHOUT_GENERATION = ("", "rbac.authorization.k8s.io", "coordination.k8s.io", "storage.k8s.io")
_HEAD = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}


@dataclass(frozen=True)
class ServedKind:
    kind: Kind
    schema: Json
    is_built_in: bool
    has_status: bool
    """As a subresource."""

    @property
    def has_generation(self) -> bool:
        return self.kind.group not in _WITHOUT_GENERATION or self.kind.name == "Pod"


@cache
def served(resource: type[Resource]) -> ServedKind:
    kind = resource.__kind__
    if schema := builtin_schemas.of_kind(kind):
        return ServedKind(kind, schema, True, "status" in schema["properties"])
    # The model of someone else's CRD may have only some of its fields, so anything passes.
    schema = {"type": "object", "properties": _HEAD, schemas.UNTYPED: True}
    if not resource.__external__:
        schema = crd.definition(resource)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    properties = schema["properties"] | {"metadata": builtin_schemas.of_metadata()}
    has_status = resource.__external__ or "status" in properties
    return ServedKind(kind, schema | {"properties": properties}, False, has_status)
