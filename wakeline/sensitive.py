"""Marking a value as one that no record may hold."""

from typing import Annotated, Any, TypeVar

from pydantic import GetJsonSchemaHandler

from wakeline._internal.objects.documents import Json

T = TypeVar("T")

MARK = "x-wakeline-sensitive"


class _Marker:
    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Json:
        return {**handler(schema), MARK: True}


Sensitive = Annotated[T, _Marker()]
"""`Sensitive[str]` in a model or a service's signature keeps the value out of every record."""
