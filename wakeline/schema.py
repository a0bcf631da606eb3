"""What a CRD can say of a field, beyond its type and pydantic's constraints."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, TypeVar

from pydantic import GetJsonSchemaHandler

from wakeline._internal.objects.documents import Json

T = TypeVar("T")

RULES = "x-kubernetes-validations"


@dataclass(frozen=True)
class Rule:
    """A CEL rule, which the API server checks: `Annotated[str, Rule("self == oldSelf")]`.

    For a whole model, pass `rules=[Rule(...)]` beside its base class.
    """

    rule: str
    message: str | None = None
    _: KW_ONLY
    message_expression: str | None = None
    field_path: str | None = None

    def _declaration(self) -> Json:
        given = {
            "rule": self.rule,
            "message": self.message,
            "messageExpression": self.message_expression,
            "fieldPath": self.field_path,
        }
        return {name: value for name, value in given.items() if value is not None}

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Json:
        described = handler(schema)
        return {**described, RULES: [*described.get(RULES, ()), self._declaration()]}


class ListMap:
    """`Annotated[list[Port], ListMap("name")]`: these keys tell the list's items apart.

    The API server then refuses duplicates, and server-side apply merges the list item by item.
    """

    def __init__(self, *keys: str) -> None:
        if not keys:
            raise TypeError('ListMap needs a key, as Kubernetes spells it: ListMap("name")')
        self._keys = keys

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Json:
        keyed = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(self._keys)}
        return {**handler(schema), **keyed}


class _KeepsNull:
    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Json:
        return {**handler(schema), "nullable": True}


Nullable = Annotated[T | None, _KeepsNull()]
"""`Nullable[int] = 5`: a user's `null` is stored, where it would otherwise become the default."""


@dataclass(frozen=True)
class Scale:
    """The scale subresource, for `kubectl scale` and autoscalers. Each argument is a field path."""

    spec: str = ".spec.replicas"
    status: str = ".status.replicas"
    selector: str | None = None
