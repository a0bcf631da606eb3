"""Children that change owners, through watchers that die between any two messages."""

import random
from contextlib import suppress
from types import SimpleNamespace

import pytest

from tests.log.test_log import read
from tests.support.chores import Chore
from wakeline._internal.objects.identity import Key
from wakeline.events.envelope import Change, Event
from wakeline.events.subjects import is_of_a_child
from wakeline.kinds import ConfigMap
from wakeline_reconciler.sources.kind_view import KindView
from wakeline_reconciler.sources.object_index import Query
from wakeline_watcher.publisher import Publisher
from wakeline_watcher.subscriptions import Subscription

OWNER, KIND = Chore.__kind__, ConfigMap.__kind__
SOURCE = SimpleNamespace(
    api=SimpleNamespace(name="default"), cluster_of=lambda document: "default", members=None
)
RELATED = SimpleNamespace(kind=KIND, owners=[OWNER], manager="us")


class Died(Exception):
    pass


def child(name, owner, version):
    metadata = {"name": name, "namespace": "n", "uid": name, "resourceVersion": str(version)}
    if owner:
        reference = {"apiVersion": OWNER.api_version, "kind": OWNER.name, "name": owner}
        metadata["ownerReferences"] = [reference | {"uid": owner, "controller": True}]
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


async def publisher_that_dies(session, is_controlled, after):
    publisher = Publisher(session, SOURCE, Subscription(ConfigMap, "", (), is_controlled, (OWNER,)))
    append, left = publisher.writer.append, iter(range(after))

    async def append_or_die(*arguments, **options):
        if next(left, None) is None:
            raise Died
        await append(*arguments, **options)

    publisher.writer.append = append_or_die
    return publisher


async def relist(publisher, truth):
    await publisher.load()
    for document in truth.values():
        await publisher.publish(publisher.index.present(document, 0))
    for key in [key for key in publisher.index.live if key.name not in truth]:
        await publisher.publish([publisher.index.missing(key, Change.DELETE, 0)])


async def viewed(session, subjects, buckets, **start):
    view = KindView(RELATED, buckets)
    for message in await read(session, subjects, **start):
        view.take(Event.unpack(message.payload), message.payload)
    return {key.name: each for key, each in view.cache.find(Query("default")).items()}


@pytest.mark.parametrize("seed", range(3))
async def test_each_reader_ends_with_its_own_children_and_no_others(open_log, seed):
    session, chance, truth = await open_log(), random.Random(seed), {}
    owners = [None, *(f"owner-{number}" for number in range(40))]
    for version in range(1, 400, 10):
        is_controlled = chance.random() < 0.4
        publisher = await publisher_that_dies(session, is_controlled, chance.randrange(25))
        with suppress(Died):
            await relist(publisher, truth)
            for step in range(10):
                which = chance.choice("abcde")
                if which in truth and chance.random() < 0.15:
                    events = publisher.index.departed(truth.pop(which), Change.DELETE, 0)
                else:
                    truth[which] = child(which, chance.choice(owners), version + step)
                    events = publisher.index.present(truth[which], 0)
                await publisher.publish(events)
        await publisher.writer.flush()
    publisher = await publisher_that_dies(session, is_controlled, 1000)
    await relist(publisher, truth)
    await publisher.writer.flush()

    subjects = session.subjects
    for start in ({}, {"after": 0}):  # As one that loads now, and one that has followed all along.
        assert await viewed(session, subjects.of_kind(None, KIND), None, **start) == truth
        for first in range(0, 1024, 32):
            covered, view = range(first, first + 32), KindView(RELATED, range(first, first + 32))
            ours = {
                x: y for x, y in truth.items() if view.is_for(Key("default", "", "", "n", x), y)
            }
            wanted = subjects.in_buckets(covered, OWNER, with_children=True)
            assert await viewed(session, wanted, covered, **start) == ours
    newest = await read(session, subjects.of_kind(None, KIND))
    own = [Event.unpack(each.payload) for each in newest if not is_of_a_child(each.subject)]
    assert {each.key.name: each.object for each in own if not each.gone} == {
        x: y for x, y in truth.items() if is_controlled or "ownerReferences" not in y["metadata"]
    }
