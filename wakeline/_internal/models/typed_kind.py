"""The base of the kinds in `wakeline.kinds` that are typed by the `kubernetes` package."""

from collections.abc import Callable
from typing import ClassVar, Self, TypeVar

from pydantic import BaseModel, ValidationInfo, model_validator

from wakeline._internal.encoding import lenient, parts
from wakeline._internal.objects.documents import Json
from wakeline.resource import Resource

M = TypeVar("M", bound=BaseModel)


class TypedKind(Resource):
    __abstract__: ClassVar[bool] = True
    __fills_status__: ClassVar[bool] = False

    @model_validator(mode="after")
    def _refuse_typos(self, info: ValidationInfo) -> Self:
        """A field that Kubernetes sends is carried along, known or not."""
        unknown = (self.model_extra or {}).keys() - {"apiVersion", "kind"}
        if unknown and info.context != parts.FROM_KUBERNETES:
            raise ValueError(f"a {type(self).__name__} has no field {', '.join(sorted(unknown))}")
        return self

    def to_document(self) -> Json:
        """Without an empty `spec` that is only the field's default: an apply would never own it."""
        document = super().to_document()
        if document.get("spec") == {}:
            del document["spec"]
        return document


def empty(status: type[M]) -> Callable[[], M]:
    """Makes a status with zeros in its required fields, as that of a new object has."""
    return lambda: lenient.construct(status, {})
