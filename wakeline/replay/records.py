"""The shape of each record in a file. Fields beyond these are allowed, and ignored."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from wakeline._internal.objects.documents import Json
from wakeline.events import gaps

_Time = Annotated[float, Field(ge=0, le=2**37)]
_Seconds = Annotated[float, Field(ge=-(2**40), le=2**40)]


class _Metadata(TypedDict):
    name: str
    uid: str
    namespace: NotRequired[str]
    resourceVersion: NotRequired[str]
    finalizers: NotRequired[list[str]]
    labels: NotRequired[dict[str, str]]


class _Object(TypedDict):
    metadata: _Metadata


class _About(TypedDict):
    time: _Time
    cluster: str
    group: str
    kind: str
    namespace: str
    name: str
    uid: str


class _Event(_About):
    record: Literal["event"]
    type: Literal["add", "update", "delete", "leave"]
    resourceVersion: str
    object: _Object


_Error = TypedDict(
    "_Error", {"types": list[str], "message": str, "with": Json, "data": NotRequired[Json]}
)


class _Request(TypedDict):
    call: str
    effect: bool
    arguments: Json
    delta: NotRequired[Json]
    error: NotRequired[_Error]


class _Call(_Request):
    requests: NotRequired[list[_Request]]


class _Outcome(TypedDict):
    verdict: str
    state: Json
    error: NotRequired[str]


class _Reconcile(_About):
    record: Literal["reconcile"]
    controller: str
    worker: str
    installation: str
    settings: Json
    deadline: Annotated[float, Field(gt=0, le=2**40)]
    trigger: str
    attempt: int
    next: _Seconds | None
    object: _Object | None
    state: Json
    calls: list[_Call]
    outcome: _Outcome
    remarks: list[str]
    redacted: bool
    recordVersion: NotRequired[Literal[2]]
    rules: NotRequired[int]
    lag: NotRequired[_Seconds]


class _Gap(TypedDict):
    record: Literal["gap"]
    time: _Time
    what: str
    about: NotRequired[list[gaps.Objects]]


_RECORD: TypeAdapter[Any] = TypeAdapter(
    Annotated[_Event | _Reconcile | _Gap, Field(discriminator="record")],
    config=ConfigDict(strict=True),
)


def problem_with(record: Any) -> str | None:
    try:
        _RECORD.validate_python(record)
    except ValidationError as error:
        first = error.errors()[0]
        if where := ".".join(map(str, first["loc"][1:])):
            return f"the {first['loc'][0]} has a bad `{where}`: {first['msg'].lower()}"
        return "this is not an event, a reconcile or a gap"
    return None
