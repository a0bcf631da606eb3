"""A CRD and its model accept the same values, by the word of a real API server."""

import enum
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from ipaddress import IPv4Address
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AwareDatetime, BaseModel, Field, NaiveDatetime, ValidationError, create_model

from wakeline import Model, Quantity, Resource
from wakeline._internal.objects import durations
from wakeline._internal.serving import crd


class Colour(enum.Enum):
    RED = "red"


class Part(Model):
    size: int
    note: str | None


class Plain(BaseModel):
    wait: timedelta


TYPES = {
    "integer": Annotated[int, Field(gt=0, le=9)],
    "number": float,
    "text": Annotated[str, Field(min_length=1, max_length=3)],
    "flag": bool,
    "colour": Colour,
    "choice": Literal["a", 1],
    "duration": timedelta,
    "moment": datetime,
    "aware": AwareDatetime,
    "naive": NaiveDatetime,
    "day": date,
    "clock": time,
    "uuid": UUID,
    "address": IPv4Address,
    "decimal": Decimal,
    "quantity": Quantity,
    "holes": list[int | None],
    "anything": list[Any],
    "unique": set[str],
    "pair": tuple[int, int],
    "table": dict[str, int | None],
    "port": Annotated[int, Field(ge=1)] | Annotated[str, Field(max_length=3)],
    "either": bool | float,
    "whole": int | bool,
    "part": Part,
    "plain": Plain,
}
Spec = create_model("Spec", __base__=Model, **{name: (t | None, None) for name, t in TYPES.items()})


class Sample(Resource, group="schemas.example.com", version="v1"):
    spec: Spec


PATH = "/apis/schemas.example.com/v1/namespaces/default/samples?dryRun=All"
TEXTS = [
    *("", "a", "red", "1", "1.5", "1e3", "500m", "NaN", "soon", "5 m", "5m", "1h30m", "-1.5s"),
    *("1d", "PT5M", "P1W", "PT", "5x", "0", "2026-01-31", "2026-02-30", "0000-01-01", "12:30:00"),
    *("25:00:00", "2026-01-31T09:00:00", "2026-01-31T09:00:00Z", "2026-01-31t09:00:00.5+05:30"),
    *("2026-01-31T09:00:00+99:00", "2026-01-31T09:00:00x5Z", "10.0.0.1", "10.0.0.01", "::1"),
    *("d79cb965-5804-4457-b1d2-95e9c3b3c231", "d79cb96558044457-b1d2-95e9c3b3c231"),
]
SCALARS = [*TEXTS, True, False, 0, 1, 9, 10, -1, 0.5]
VALUES = [*SCALARS, [], {}, [1, None], [1, 2], ["a", "a"], [1, 2, 3], {"a": None}, {"a": "b"}]
VALUES += [{"size": 1}, {"size": 1, "note": None}, {"note": ""}, {"wait": "5m"}, {"wait": "PT5M"}]


@pytest.fixture(scope="module")
def submit(plane):
    plane.kube.install(crd.definition(Sample))

    def submit(spec):
        """What the API server would store, or `None`."""
        body = {"apiVersion": "schemas.example.com/v1", "kind": "Sample", "spec": spec}
        answer = plane.kube.call("POST", PATH, body | {"metadata": {"name": "a"}})
        assert answer.status_code in (201, 422), answer.text
        return answer.json()["spec"] if answer.ok else None

    return submit


def read(spec):
    try:
        return Spec.model_validate(spec)
    except ValidationError:
        return None


def assert_agree(submit, spec):
    """The model also reads some spellings that nobody writes, such as "1" for 1. It never
    writes them, so what it writes is what must be let in."""
    if (stored := submit(spec)) is not None:
        assert read(stored) is not None, f"only the API server takes {spec}"
    if (model := read(spec)) is not None and model.to_document() != stored:
        stored = submit(written := model.to_document())
        assert stored is not None, f"the API server refuses {written}"
        assert read(stored).to_document() == written


@pytest.mark.parametrize("field", TYPES)
def test_each_type_with_each_awkward_value(submit, field):
    for value in VALUES:
        if value != "NaN" or field not in ("number", "either"):  # JSON cannot write that.
            assert_agree(submit, {field: value})


@settings(max_examples=150)
@given(st.from_regex(durations.PATTERN, fullmatch=True) | st.text("019.hmsnuPTDSW-", max_size=6))
def test_any_text_for_a_duration(submit, text):
    model = read({"duration": text})
    # A sum of parts can have more hours than one part may.
    if model is None or abs(model.duration) < timedelta(hours=10**9):
        assert_agree(submit, {"duration": text})


@settings(max_examples=100)
@given(
    st.builds(
        Spec,
        duration=st.timedeltas(timedelta(days=-9999), timedelta(days=9999)),
        moment=st.datetimes(),
        naive=st.datetimes(),
        day=st.dates(),
        clock=st.times(),
        uuid=st.uuids(),
        decimal=st.decimals(allow_nan=False, allow_infinity=False, places=3),
        holes=st.lists(st.none() | st.integers(-(2**63), 2**63 - 1), max_size=3),
        part=st.builds(Part, size=st.just(1), note=st.none()),
    )
)
def test_whatever_a_controller_sets_is_let_in_and_read_back(submit, spec):
    written = spec.to_document()
    again = read(submit(written))
    assert (again.to_document(), again.duration, again.naive) == (
        written,
        spec.duration,
        spec.naive,
    )
