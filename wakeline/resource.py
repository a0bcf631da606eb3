"""Typed Kubernetes objects."""

import types
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import (
    AliasGenerator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
)
from pydantic_core import CoreSchema

from wakeline._internal.encoding import fields, spellings, typos, unmasking
from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Kind
from wakeline.schema import Rule, Scale


class Model(BaseModel):
    """A part of an object: snake_case in Python, camelCase in Kubernetes.

    Fields that Kubernetes sends and the model does not know are carried along, so that no write
    loses them. It is an error for your code to set any other field that the model lacks.
    """

    model_config = ConfigDict(
        alias_generator=AliasGenerator(alias=fields.camel, validation_alias=fields.accepted),
        validate_by_name=True,
        extra="allow",
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    __rules__: ClassVar[Sequence[Rule]] = ()
    __undeclared__: ClassVar[Sequence[str] | None] = ()
    """The fields that code may set though the model lacks them. `None` is any."""

    if not TYPE_CHECKING:  # Type checkers would then let any name pass.

        def __init__(self, /, **given):
            super().__init__(**given)
            typos.refuse(self, given)

        __init__.__pydantic_base_init__ = True  # Or pydantic would call it for each document.

        def __setattr__(self, name, value):
            if name not in self.__pydantic_fields__:
                self._refuse_unless_known(name)
            elif isinstance(value, (dict, list)) and value:
                typos.refuse_in_plain_data(type(self), name, value)
            super().__setattr__(name, value)

        def model_copy(self, *, update=None, deep=False):
            for name in (update or {}).keys() - self.__pydantic_fields__.keys():
                self._refuse_unless_known(name)
            return super().model_copy(update=update, deep=deep)

    def _refuse_unless_known(self, name: str) -> None:
        model = type(self)
        is_known = name in (self.model_extra or ()) or name[0] == "_" or hasattr(model, name)
        if not is_known and (problem := typos.complaint(model, name)):
            raise AttributeError(problem)

    def __init_subclass__(cls, *, rules: Sequence[Rule] = (), **others: Any) -> None:
        super().__init_subclass__(**others)
        cls.__rules__ = (*cls.__rules__, *rules)

    def to_document(self) -> Json:
        """Return it as plain JSON, in camelCase, without the fields that are `None`."""
        document = self.model_dump(
            mode="json",
            by_alias=True,
            exclude_none=True,
            context=spellings.FOR_KUBERNETES,
            warnings=False,  # They quote the value. The API server refuses a wrong type anyway.
        )
        return unmasking.unmasked(document, self)

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: type[BaseModel], handler: GetCoreSchemaHandler, /
    ) -> CoreSchema:
        schema = handler(source)
        if not cls.__pydantic_complete__:
            fields.adapt(cls, handler.resolve_ref_schema(schema))
        return schema


class Metadata(Model):
    __undeclared__ = ("deletionGracePeriodSeconds", "managedFields", "selfLink")

    name: str = ""
    generate_name: str | None = None
    """For `ctx.create`: the API server adds a random suffix, to make the name."""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int | None = None
    creation_timestamp: AwareDatetime | None = None
    deletion_timestamp: AwareDatetime | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    finalizers: list[str] = Field(default_factory=list)
    owner_references: list[Json] = Field(default_factory=list)


class Condition(Model):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str = ""
    message: str = ""
    observed_generation: int | None = None
    last_transition_time: AwareDatetime | None = None


class Status(Model):
    """A base for a status that reports conditions, and how current it is."""

    observed_generation: int | None = None
    """The generation that the controller last acted on."""
    conditions: list[Condition] = Field(
        default_factory=list,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get` and of the web page: `Column("Size", ".spec.size", "integer")`."""

    name: str
    path: str
    type: Literal["string", "integer", "number", "boolean", "date"] = "string"


class Resource(Model):
    """The base class of a kind. The class statement takes the kind's names::

        class Widget(Resource, group="example.com", version="v1"):
            spec: WidgetSpec
            status: WidgetStatus

    :keyword group: The API group.
    :keyword version: The API version.
    :keyword kind: The kind's name, if it is not the class's.
    :keyword plural: The plural, if the guessed one is wrong.
    :keyword namespaced: `False` for a cluster-scoped kind.
    :keyword short_names: Short names for kubectl.
    :keyword columns: A `Column` for each column of `kubectl get`.
    :keyword scale: A `Scale`, for the scale subresource.
    :keyword rules: A `Rule` for each CEL rule on the whole object.
    :keyword external: `True` if someone else installs the CRD.
    """

    __undeclared__: ClassVar[Sequence[str] | None] = ("apiVersion", "kind")
    __kind__: ClassVar[Kind]
    __external__: ClassVar[bool]
    __short_names__: ClassVar[Sequence[str]]
    __columns__: ClassVar[Sequence[Column]]
    __scale__: ClassVar[Scale | None]
    __fills_status__: ClassVar[bool] = True
    """An object without a status is read as if it had an empty one."""

    metadata: Metadata = Field(default_factory=Metadata)

    def __init_subclass__(
        cls,
        *,
        group: str | None = None,
        version: str | None = None,
        kind: str | None = None,
        plural: str | None = None,
        namespaced: bool | None = None,
        external: bool = False,
        short_names: Sequence[str] = (),
        columns: Sequence[Column] = (),
        scale: Scale | None = None,
        rules: Sequence[Rule] = (),
        **others: Any,
    ) -> None:
        super().__init_subclass__(rules=rules, **others)
        if vars(cls).get("__abstract__"):
            return
        cls.__scale__ = scale or getattr(cls, "__scale__", None)
        if group is None or version is None:
            is_renamed = group is not None or version or kind or plural or short_names or columns
            if hasattr(cls, "__kind__") and not is_renamed:
                return  # Another view of its parent's kind.
            raise TypeError(
                f"{cls.__name__} needs a group and a version: "
                f'class {cls.__name__}(Resource, group="example.com", version="v1")'
            )
        name = kind or cls.__name__
        if namespaced is None:
            namespaced = builtin.is_namespaced(group, name)
        cls.__kind__ = Kind(
            group, version, name, plural or builtin.plural_of(group, name), namespaced
        )
        cls.__short_names__ = tuple(short_names)
        cls.__columns__ = tuple(columns)
        cls.__external__ = external or builtin.is_own_group(group)

    @staticmethod
    def untyped(
        api_version: str, kind: str, *, plural: str | None = None, namespaced: bool | None = None
    ) -> type[Any]:
        """A kind without a model. Its top-level fields are attributes that hold plain JSON."""
        group, _, version = api_version.rpartition("/")
        names = {"group": group, "version": version, "plural": plural, "namespaced": namespaced}
        return types.new_class(
            kind, (Resource,), names | {"external": True}, lambda x: x.update(__undeclared__=None)
        )

    def is_owned_by(self, owner: "Resource") -> bool:
        """Whether one of its owner references has the UID of `owner`."""
        return any(each["uid"] == owner.metadata.uid for each in self.metadata.owner_references)


def kubectl_names(resource: type[Resource]) -> set[str]:
    """What kubectl would take for the kind, in lower case."""
    kind = resource.__kind__
    names = {kind.name.lower(), kind.plural, *resource.__short_names__}
    return names | {f"{name}.{kind.group}" for name in names}
