"""Patches, quantities and decoding."""

from decimal import Decimal
from unittest.mock import AsyncMock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from wakeline import ApiError, Quantity
from wakeline._internal.objects.documents import merge_patch
from wakeline.kube import wire
from wakeline.kube.cluster import Cluster

names = st.sampled_from("abc")
leaves = st.booleans() | st.integers(0, 1) | names | st.lists(names, max_size=2)
documents = st.dictionaries(
    names, st.recursive(leaves, lambda inner: st.dictionaries(names, inner))
)


def apply(target, patch):
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = apply(merged.get(name), value)
    return merged


@given(documents, documents)
def test_a_merge_patch_leads_from_one_document_to_the_other(before, after):
    assert apply(before, merge_patch(before, after)) == after
    assert merge_patch(after, after) == {}


def test_true_is_a_change_from_one():
    assert merge_patch({"a": 1}, {"a": True}) == {"a": True}


@pytest.mark.parametrize(
    ("written", "value"),
    [(2, 2), ("2", 2), (0.5, "0.5"), ("500m", "0.5"), ("4G", 4 * 10**9), ("512Mi", 2**29)],
)
def test_a_quantity_reads_in_its_base_unit(written, value):
    assert TypeAdapter(Quantity).validate_python(written) == Decimal(value)


@pytest.mark.parametrize("written", ["1K", "NaN", "1_0", "1e3Mi", "0.0", -1, True, "9" * 65, "1\n"])
def test_what_kubernetes_would_not_take_is_no_quantity(written):
    with pytest.raises(ValidationError, match="such as 2"):
        TypeAdapter(Quantity).validate_python(written)


async def collect(chunks):
    async def stream():
        for chunk in chunks:
            yield chunk

    return [each async for each in wire.documents(stream())]


@pytest.mark.parametrize("size", range(1, 12))
async def test_lines_do_not_depend_on_how_the_bytes_arrive(size):
    sent = b'{"a":1}\n\n{"b":2}\n{"fragm'
    assert await collect(sent[i : i + size] for i in range(0, len(sent), size)) == [
        {"a": 1},
        {"b": 2},
    ]


async def test_an_endless_line_is_refused():
    with pytest.raises(ApiError, match="more than 32 MiB"):
        await collect(bytes(2**20) for _ in range(1000))


def test_one_deeply_nested_object_does_not_spoil_a_list():
    raw = b'{"items":[{"a":' + b"[" * 5000 + b"]" * 5000 + b'},{"b":"[[["}]}'
    assert wire.parse(raw)["items"][1] == {"b": "[[["}


def listing(raw):
    cluster = Cluster.__new__(Cluster)
    cluster._request = AsyncMock(side_effect=lambda *given, **options: wire.parse(raw))
    return cluster.list_metadata("v1/pods", "")


async def test_one_deeply_nested_object_does_not_spoil_a_page_of_metadata():
    deep = b'{"metadata":{"uid":"a","managedFields":' + b"[" * 5000 + b"]" * 5000 + b"}}"
    found = await listing(b'{"metadata":{},"items":[' + deep + b',{"metadata":{"uid":"b"}}]}')
    assert found == [{"uid": "a"}, {"uid": "b"}]


@pytest.mark.parametrize("raw", [b"<html>", b'{"metadata":{}}', b'{"metadata":{},"items":[{'])
async def test_what_is_no_page_is_never_taken_for_an_empty_one(raw):
    with pytest.raises(ApiError, match="not Kubernetes JSON"):
        await listing(raw)
