"""Each row of the manual's table of kopf's examples."""

import re

import pytest

from examples.from_kopf import counterparts as ours
from examples.from_kopf.counterparts import Sample
from tests.support.manual import text_of
from tests.support.waiting import until
from wakeline import Controller, testing
from wakeline.kinds import Pod


def sample(labels=None, **spec):
    head = {"apiVersion": "kopf.example.com/v1", "kind": "Sample"}
    return head | {"metadata": {"name": "a", "labels": labels or {}}, "spec": spec}


def pod(name, **labels):
    head = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}}
    return head | {"spec": {"containers": [{"name": "main", "image": "app:1"}]}}


def config(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def status(controller, *steps):
    return testing.simulate(steps, controller).get(Sample, "a").status


def reconciles(ending):
    return [each for each in ending.records if each["record"] == "reconcile"]


def remarks(ending):
    return [remark for each in reconciles(ending) for remark in each["remarks"]]


def events(ending):
    """Each with its second."""
    start = ending.records[0]["time"]
    return [
        (round(each["time"] - start), event["reason"])
        for each in reconciles(ending)
        for event in each["outcome"].get("events", ())
    ]


def test_the_table_has_each_example_and_each_counterpart():
    rows = re.findall(r"^\| `(\d\d)-[\w-]+` \| `(\w+)`", text_of("how-to/from-kopf"), re.MULTILINE)
    assert [int(number) for number, _ in rows] == [*range(1, 18), 99]
    controllers = {name for name, each in vars(ours).items() if isinstance(each, Controller)}
    assert {name for _, name in rows} == controllers


def test_01_and_09():
    assert status(ours.minimal, sample()).message == "hello, world"


def test_02():
    ending = testing.simulate([sample()], ours.children)
    assert ending.get(Sample, "a").status.seen == [each.metadata.uid for each in ending.all(Pod)]
    assert len(ending.all(Pod)) == 1


def test_03():
    assert status(ours.errors, sample()).message == "it has worked"
    [failure] = testing.simulate([sample(word="hopeless")], ours.errors).failures
    assert "no retry can help" in failure


def test_04():
    ending = testing.simulate([sample(), sample(word="b")], ours.events)
    assert events(ending) == [(0, "Welcome"), (0, "Careful")]


def test_05():
    ending = testing.simulate([sample(), sample(word="b"), testing.deleted(sample())], ours.changes)
    went = ["the word went from None to hello", "the word went from hello to b"]
    assert remarks(ending) == [*went, "it is deleted"]


def test_07():
    ending = testing.simulate([sample(items=["a"]), sample(items=["a", "b"])], ours.steps)
    assert remarks(ending) == ["handled a", "handled b"]


def test_08():
    assert status(ours.watching, sample(), config("later")).seen == ["later"]


def test_10():
    ending = testing.simulate([pod("a", **{"short-lived": ""}), pod("b")], ours.built_in)
    assert [each.metadata.name for each in ending.all(Pod)] == ["b"]


def test_11():
    assert status(ours.filtering, sample()).message is None
    assert status(ours.filtering, sample({"wanted": "yes"})).message == "hello"


def test_14():
    ending = testing.simulate([sample()], ours.daemon)
    assert ending.get(Sample, "a").status.message == "finished"
    assert events(ending) == [(second, "Ping") for second in range(0, 30, 5)]
    cut_short = testing.simulate([sample(), testing.deleted(sample())], ours.daemon)
    assert max(second for second, _ in events(cut_short)) <= 10


def test_15():
    ending = testing.simulate([sample(), sample(word="b")], ours.timer, until="20s")
    assert [second for second, _ in events(ending)][:4] == [5, 7, 9, 15]


def test_16():
    steps = sample(), pod("up"), pod("gone"), testing.deleted(pod("gone"))
    assert status(ours.indexing, *steps).seen == ["up"]


def test_17():
    with pytest.warns(testing.SimulationWarning, match="it has no items"):
        assert testing.simulate([sample()], ours.admission).get(Sample, "a").spec.owner == "default"
    with pytest.raises(AssertionError, match="hello is banned"):
        testing.simulate([config("banned", hello=""), sample()], ours.admission)


def test_12_13_and_99_in_a_program_of_our_own(stack):
    stack.run(ours.together)
    stack.apply(sample())
    done = stack.wait_for(Sample, "a", lambda each: each.status.seen)
    assert done.status.message == "from an open client"
    stack.delete(Sample, "a")
    until(lambda: stack.get(Sample, "a") is None)


def test_06_and_13_on_two_workers(site):
    site.environment["WAKELINE_CONTROLLER"] = f"{ours.__file__}:hooks"
    site.command("install")
    workers = [site.start(role).ready() for role in ("run", "reconcile")]
    until(lambda: [each.partitions for each in workers] == [16, 16])
    assert [each.metric("sample_open_clients") for each in workers] == [1, 1]
    (samples := site.objects("kopf.example.com/v1", "Sample")).create("a")
    samples.reaches("a", message="from an open client")
