"""Whatever a reconcile, a defaulter or a conversion did not change stays as it was written."""

import copy
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AwareDatetime, SecretStr

from tests.support.shop import controller
from tests.support.webhooks import defaulted
from wakeline import Model, Quantity, Resource, Status
from wakeline._internal.models import rebasing
from wakeline._internal.objects.documents import patched
from wakeline._internal.reconciling.pending_changes import PendingChanges
from wakeline._internal.serving import conversion


class Item(Model):
    name: str
    size: Quantity | None = None
    password: SecretStr | None = None
    weight: int = 1


class Common(Model):
    count: int = 0
    memory: Quantity | None = None
    every: timedelta | None = None
    at: AwareDatetime | None = None
    ratio: float | None = None
    items: list[Item] | None = None
    by_name: dict[str, Item] | None = None


class NewSpec(Common):
    tier: str = "small"


class Box(Resource, group="test.example.com", version="v2"):
    spec: NewSpec
    status: Status


class OldBox(Resource, group="test.example.com", version="v1", kind="Box"):
    spec: Common
    status: Status


def some(required=None, **optional):
    """With fields that no model knows, as a newer client or an open schema leaves them."""
    strangers = {"x_new": st.sampled_from([0, "", None, [], {"a": [None]}]), "podIP": st.just("a")}
    return st.fixed_dictionaries(required or {}, optional=optional | strangers)


AMOUNTS = st.sampled_from(["1Gi", "1024Mi", "0.5", "500m", "1e3", 2, "2"])
ITEMS = some(
    {"name": st.sampled_from("abc")},
    size=AMOUNTS,
    password=st.sampled_from(["hunter2", "**********"]),
    weight=st.integers(0, 2),
)
SPECS = some(
    count=st.integers(0, 2),
    memory=AMOUNTS,
    every=st.sampled_from(["90s", "1m30s", "1.5h", "0s"]),
    at=st.sampled_from(["2026-01-01T00:00:00Z", "2026-01-01T02:00:00.123456789+02:00"]),
    ratio=st.sampled_from([1, 0.5]),
    items=st.lists(ITEMS, max_size=3),
    byName=st.dictionaries(st.sampled_from(["k", "snake_key"]), ITEMS),
    tier=st.sampled_from(["small", "large"]),
)


def set_count(spec):
    spec.count = 7


def weigh_the_last(spec):
    for item in (spec.items or [])[-1:]:
        item.weight = 7


def drop_the_first(spec):
    if spec.items:
        del spec.items[0]


def reverse(spec):
    if spec.items:
        spec.items.reverse()


def weigh_by_name(spec):
    for item in (spec.by_name or {}).values():
        item.weight = 7


def the_same_by_hand(edit, spec):
    items = spec.get("items", [])
    if edit is set_count:
        spec["count"] = 7
    elif edit is drop_the_first:
        del items[:1]
    elif edit is reverse:
        items.reverse()
    else:
        for item in items[-1:] if edit is weigh_the_last else spec.get("byName", {}).values():
            item["weight"] = 7


EDITS = st.lists(
    st.sampled_from([set_count, weigh_the_last, drop_the_first, reverse, weigh_by_name])
)


def box(spec):
    metadata = {"name": "a", "namespace": "b", "uid": "u", "resourceVersion": "1"}
    head = {"apiVersion": "test.example.com/v2", "kind": "Box"}
    return head | {"metadata": metadata, "spec": copy.deepcopy(spec)}


async def by_a_reconcile(document, change):
    class Server:
        stored = document

        async def perform(self, call):
            self.stored = patched(self.stored, call.request.patch)
            return self.stored

    pending = PendingChanges(Box, copy.deepcopy(document), server := Server())
    change(pending.object)
    await pending.save()
    return server.stored


async def by_a_defaulter(document, change):
    (boxes := controller(kind=Box)).default(change)
    return await defaulted(boxes, document)


@pytest.mark.parametrize("write", [by_a_reconcile, by_a_defaulter])
@settings(max_examples=300)
@given(spec=SPECS, edits=EDITS)
async def test_a_write_has_the_codes_changes_and_no_other(write, spec, edits):
    def change(resource):
        for edit in edits:
            edit(resource.spec)

    written, expected = await write(box(spec), change), copy.deepcopy(spec)
    for edit in edits:
        the_same_by_hand(edit, expected)
    assert written["spec"] == expected


def with_two_versions():
    def to_hub(old):
        fields = {name: getattr(old.spec, name) for name in Common.model_fields}
        return Box(metadata=old.metadata, spec=NewSpec(**fields), status=old.status)

    def from_hub(new):
        fields = {name: getattr(new.spec, name) for name in Common.model_fields}
        return OldBox(metadata=new.metadata, spec=Common(**fields), status=new.status)

    (boxes := controller(kind=Box)).serves(OldBox, to_hub=to_hub, from_hub=from_hub)
    return boxes


@settings(max_examples=300)
@given(spec=SPECS, is_edited=st.booleans())
def test_an_edit_through_an_older_version_changes_nothing_else(spec, is_edited):
    boxes, edit = with_two_versions(), {"count": 7} if is_edited else {}
    old = conversion.convert(boxes, box(spec), "test.example.com/v1")
    assert old["spec"].get("memory") == spec.get("memory")
    back = conversion.convert(boxes, patched(old, {"spec": edit}), "test.example.com/v2")
    assert back["spec"] == spec | edit


def test_what_the_first_format_of_a_remainder_holds_comes_back():
    remainder = '{"format":1,"had":{"spec":{"tier":"large"}},"comesBack":{"spec":{"tier":"small"}}}'
    old = box({"count": 1}) | {"apiVersion": "test.example.com/v1"}
    old["metadata"]["annotations"] = {"v2.wakeline/unconverted": remainder}
    assert (
        conversion.convert(with_two_versions(), old, "test.example.com/v2")["spec"]["tier"]
        == "large"
    )


def test_a_new_item_inherits_nothing_from_the_one_that_it_replaces():
    stored, seen = [{"name": "a", "role": "admin"}], [{"name": "a"}]
    assert rebasing.rebased(stored, seen, [{"name": "b"}]) == [{"name": "b"}]
