"""The base of the kinds in `wakeline.kinds` that are typed by the `kubernetes` package."""

from typing import ClassVar

from wakeline._internal.documents import Json
from wakeline.resource import Resource


class TypedKind(Resource):
    __abstract__: ClassVar[bool] = True
    __fills_status__: ClassVar[bool] = False

    def to_document(self) -> Json:
        """Without an empty `spec` that is only the field's default: an apply would never own it."""
        document = super().to_document()
        if document.get("spec") == {}:
            del document["spec"]
        return document
