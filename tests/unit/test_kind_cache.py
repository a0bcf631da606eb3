"""Reads through the cache, against a log that lags and an outsider who writes at any moment."""

import asyncio
import math
import random
import time
from collections import deque
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.chores import Chore
from wakeline import ApiError, Controller
from wakeline._internal.calls.kubernetes import Apply, Create, Delete, Get, ListObjects
from wakeline._internal.objects import selectors
from wakeline._internal.objects.documents import trimmed
from wakeline._internal.objects.identity import Key
from wakeline._internal.secrets.declarations import SECRET_PATHS
from wakeline._internal.secrets.redaction import redacted
from wakeline._internal.support.health import Health
from wakeline.events.envelope import Change, Checkpoint, Event
from wakeline.kinds import Secret
from wakeline.kube.discovery import Discovery
from wakeline.simulation.apiserver.cluster import MemoryCluster
from wakeline_reconciler.sources.cached_cluster import CachedCluster
from wakeline_reconciler.sources.kind_cache import KindCache
from wakeline_reconciler.sources.kind_reader import KindReader
from wakeline_reconciler.sources.object_index import Query

KIND = Secret.__kind__
NAMES = "abc"
SELECTORS = ["", "x=1", "x!=1", "x in (1,2),y", "!y", "x notin (2),y="]


def event_of(cluster, namespace, name, labels, ref, change=Change.UPDATE):
    document = {"metadata": {"name": name, "namespace": namespace, "labels": labels}, "ref": ref}
    return Event(change, Key(cluster, "", "Thing", namespace, name), "u", "1", 0, document)


clusters, refs = st.sampled_from(["east", "west"]), st.lists(st.sampled_from("pq"))
events = st.builds(
    event_of,
    clusters,
    st.sampled_from("mn"),
    st.sampled_from(NAMES),
    st.dictionaries(st.sampled_from("xy"), st.sampled_from(["", "1", "2"])),
    refs,
    st.sampled_from(Change),
)
queries = st.builds(
    Query,
    clusters,
    st.sampled_from(["", "m", "n"]),
    st.sampled_from(SELECTORS).map(selectors.parse),
    st.sampled_from([(), (("ref", "p"),)]),
)


@given(st.lists(events | queries, min_size=12))
def test_a_query_finds_what_a_scan_of_the_newest_events_would(steps):
    cache, newest = KindCache("us"), {}
    for step in steps:
        if isinstance(step, Query):
            found = {
                k for k, e in newest.items() if k.cluster == step.cluster and step.matches(e.object)
            }
            assert cache.keys(step) == found
            assert cache.find(step) == {key: newest[key].object for key in found}
        else:
            assert cache.take(step, step.pack()) == newest.pop(step.key, None)
            if not step.gone:
                newest[step.key] = step


def test_a_list_decodes_only_what_matches():
    cache = KindCache("us")
    cache.keys(Query("east", fields=(("ref", ""),)))
    for number in range(100):
        event = event_of("east", "m", f"thing-{number}", {"owner": str(number)}, [str(number)])
        cache.take(event, event.pack() if number == 7 else b"cannot be decoded")
    by_label = Query("east", "m", selectors.parse("owner in (7,200)"))
    for query in (by_label, Query("east", fields=(("ref", "7"),))):
        assert [key.name for key in cache.find(query)] == ["thing-7"]


class Verbs:
    """So that a test writes through the cache as it writes past it."""

    def __init__(self, cache):
        self.get = lambda *given: cache.send(Get(*given))
        self.list_objects = lambda *given: cache.send(ListObjects(*given))
        self.create = lambda *given: cache.send(Create(*given, by=""))
        self.apply = lambda *given: cache.send(Apply(*given))
        self.delete = lambda *given: cache.send(Delete(*given))


class World:
    """An API server whose every request lets other things happen before and after it."""

    name, discovery = "default", Discovery()

    def __init__(self, seed):
        self.chance, self.is_calm, self.requests = random.Random(seed), False, 0
        self.truth = MemoryCluster("default", {KIND.path: Secret}, lambda: 0)
        self.truth.add_namespace("n")
        self.truth.storage.listeners.append(self._publish)
        self.log, self.last_change, self.last_deletion = deque(), {}, {}
        self.ours = {}
        """By name, the version of the controller's last write."""
        related = SimpleNamespace(kind=KIND, manager="us", part="", is_watched=True, owners=[])
        self.reader = KindReader(related, lambda name: self, "", [], Health())
        self.view = self.reader.open_view(range(32))
        self.view.until_at_the_end = lambda: asyncio.sleep(0)
        self.reader.scopes = {"default": Query("default")}
        self.reader._session = self
        self.delivered, self.changes = "1", []
        controller = Controller(Chore, owns=[Secret])
        self.cached = Verbs(CachedCluster(controller, self, {self.reader: self.view}, 0))

    async def checkpoint(self, cluster, kind):
        return Checkpoint("", 0, self.delivered)

    async def version_now(self, resource, namespace):
        return str(max([1, *self.last_change.values()]))

    @asynccontextmanager
    async def watch(self, resource, namespace, selector, version, seconds):
        async def changes():
            for change, document in list(self.changes):
                if int(document["metadata"]["resourceVersion"]) > int(version):
                    yield {"type": "DELETED" if change is Change.DELETE else "", "object": document}
                    await self.meanwhile()

        yield changes()

    def _publish(self, change, place, document, before):
        key, names = Key.of_object("default", KIND, document), document["metadata"]
        self.changes.append((change, document))
        hidden = redacted(document, SECRET_PATHS)
        self.last_change[key.name] = int(names["resourceVersion"])
        if change is Change.DELETE:
            self.last_deletion[key.name] = self.last_change[key.name]
        self.log.append(
            Event(
                change,
                key,
                names["uid"],
                names["resourceVersion"],
                0,
                hidden,
                partial=hidden is not document,
            )
        )

    def deliver(self, count):
        for _ in range(min(count, len(self.log))):
            event = self.log.popleft()
            self.view.take(event, event.pack())
            self.delivered = event.version

    def body(self, name):
        value = self.chance.choice(["MQ==", "c2VjcmV0LTE=", "c2VjcmV0LTI=", None])
        labels = {"x": self.chance.choice(["1", "secret-1"])}  # The second repeats a payload.
        return {"metadata": {"name": name, "labels": labels}, "data": {"key": value}}

    async def write(self, cluster, name):
        found = self.truth.storage.objects.get((KIND.path, "n", name))
        with suppress(ApiError):
            if found and self.chance.random() < 0.4:
                await cluster.delete(KIND.path, "n", name, found["metadata"]["uid"])
            else:
                await cluster.apply(KIND.path, "n", name, self.body(name), "wakeline-chore")

    async def meanwhile(self):
        while not self.is_calm and self.chance.random() < 0.4:
            if self.chance.random() < 0.3:
                await self.write(self.truth, self.chance.choice(NAMES))
            self.deliver(self.chance.randrange(3))
            await asyncio.sleep(0)

    async def _request(self, work, written=None):
        self.requests += 1
        await self.meanwhile()
        before = dict(self.last_change)
        answer = await work
        if written and self.last_change != before:
            self.ours[written] = self.last_change[written]
        await self.meanwhile()
        if written and not self.is_calm and self.chance.random() < 0.1:
            raise ApiError("the answer was lost")
        return answer

    async def get(self, resource, namespace, name, by=""):
        return _managed(await self._request(self.truth.get(resource, namespace, name)))

    async def list_objects(self, resource, namespace, selector, fields=None, by=""):
        listed = await self._request(self.truth.list_objects(resource, namespace, selector))
        return [_managed(each) for each in listed]

    async def apply(self, *arguments, with_managed_fields):
        return _managed(await self._request(self.truth.apply(*arguments), arguments[2]))

    async def create(self, resource, namespace, body, by):
        if self.create_fails_with >= 500:
            await self.truth.create(resource, namespace, body)
        raise ApiError("no answer, or a refusal", status=self.create_fails_with)

    async def delete(self, *arguments):
        await self._request(self.truth.delete(*arguments), arguments[2])


def _managed(document):
    return document and document | {"metadata": document["metadata"] | {"managedFields": [{}]}}


@pytest.mark.parametrize("seeds", [range(150), range(150, 300)])
async def test_reads_never_go_back_before_our_own_write_and_end_at_the_truth(seeds):
    for seed in seeds:
        world = World(seed)

        async def reconcile(name, world=world, seed=seed):
            """One key's work. The other keys read its child too."""
            for _ in range(12):
                await world.meanwhile()
                if world.chance.random() < 0.15:  # A worker that had the key before us wrote it.
                    await world.write(world.truth, name)
                    world.view.doubt()
                    floor = world.last_change[name]
                else:
                    await world.write(world.cached, name)
                    floor = world.ours.get(name, 0)
                listed = await world.cached.list_objects(KIND.path, "n", "")
                in_list = next((x for x in listed if x["metadata"]["name"] == name), None)
                for seen in (in_list, await world.cached.get(KIND.path, "n", name)):
                    if seen:
                        assert int(seen["metadata"]["resourceVersion"]) >= floor, seed
                        assert "redacted" not in str(seen), seed
                    else:
                        assert world.last_deletion.get(name, 0) >= floor, seed

        await asyncio.gather(*map(reconcile, NAMES))
        world.is_calm = True
        world.deliver(len(world.log))
        for round in range(2):
            asked = world.requests
            for selector in ("", "x=secret-1"):
                listed = await world.cached.list_objects(KIND.path, "n", selector)
                assert listed == await world.truth.list_objects(KIND.path, "n", selector), seed
            for each in await world.truth.list_objects(KIND.path, "n", ""):
                found = await world.cached.get(KIND.path, "n", each["metadata"]["name"], "us")
                assert trimmed(found) == each, seed
            assert round == 0 or world.requests == asked, seed


async def test_an_earlier_tombstone_does_not_bring_back_what_we_deleted_later():
    (world := World(0)).is_calm = True
    await world.cached.list_objects(KIND.path, "n", "")
    for _ in range(2):
        made = await world.cached.apply(KIND.path, "n", "a", world.body("a"), "wakeline-chore")
        await world.cached.delete(KIND.path, "n", "a", made["metadata"]["uid"])
    while world.log:
        assert await world.cached.get(KIND.path, "n", "a") is None
        world.deliver(1)
    assert not world.view.cache.has(Key("default", "", "Secret", "n", "a"))


def test_a_doubt_that_nobody_reads_falls_due_and_is_settled_by_one_answer():
    cache, event = KindCache("us"), event_of("east", "m", "a", {}, [])
    cache.take(event, event.pack())
    before = time.monotonic()
    cache.doubt(event.key)
    assert (cache.overdue(before), cache.overdue(math.inf)) == ([], [event.key])
    answer = {"metadata": event.object["metadata"] | {"resourceVersion": event.version}}
    cache.hear(event.key, answer, is_crossed=False)
    assert cache.overdue(math.inf) == [] and cache.get(event.key) == event.object


@pytest.mark.parametrize(("status", "made"), [(504, 1), (403, 0)])
async def test_a_generated_name_whose_answer_was_lost_is_found_and_a_refusal_costs_no_read(
    status, made
):
    (world := World(0)).is_calm, world.create_fails_with = True, status
    await world.cached.list_objects(KIND.path, "n", "")
    with pytest.raises(ApiError):
        await world.cached.create(KIND.path, "n", {"metadata": {"generateName": "a-"}})
    asked = world.requests
    assert len(await world.cached.list_objects(KIND.path, "n", "")) == made
    assert world.requests - asked == made
