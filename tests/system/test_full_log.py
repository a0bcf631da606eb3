"""On each version of NATS: a log that is read whole, never fills with history, and can be lost."""

import json
from pathlib import Path

import pytest

from tests.support import unruly
from tests.support.servers import CHORES, Nats
from tests.support.waiting import until
from wakeline._internal.objects.identity import Key
from wakeline.events.envelope import Change, Event
from wakeline.events.subjects import Subjects

UNRULY = f"--controller={Path(unruly.__file__)}"
WIDGETS = f"--controller={Path(__file__).parents[2] / 'examples/widgets.py'}"
FULL = "log: it is full"


@pytest.fixture
def site(site_on_each_nats):
    return site_on_each_nats


def put_config(site, name, text):
    path = site.objects("v1", "ConfigMap").path
    if site.kube.call("PATCH", f"{path}/{name}", {"data": {"a": text}}).status_code == 404:
        site.kube.create(path, {"metadata": {"name": name}, "data": {"a": text}})


def newest(site, kind):
    events = {r["name"]: r for r in site.exported() if r.get("kind") == kind and "type" in r}
    return {name: event["object"] for name, event in events.items() if event["type"] != "delete"}


def test_an_export_is_whole_or_fails(site):
    async def fill(jetstream, stream):
        for number in range(1500):
            key = Key("default", "cloudnative.tw", "VirtualMachine", site.name, f"vm-{number}")
            document = {"metadata": {"name": key.name, "uid": key.name}}
            event = Event(Change.ADD, key, key.name, "1", 1, document)
            await jetstream.publish(Subjects(site.name).of(key), event.pack())

    site.start("watch").ready().stop()
    site.jetstream(fill)
    for _ in range(3):
        assert len(newest(site, "VirtualMachine")) == 1500

    subject = Subjects(site.name).of(Key("c", "", "K", "n", "a"))
    site.jetstream(lambda jetstream, _: jetstream.publish(subject, b"junk"))
    done = site.outcome("log", "export", "-")
    assert done.returncode == 1 and "is incomplete" in done.stderr
    assert sum("leftOut" in json.loads(line) for line in done.stdout.splitlines()) == 1


def test_history_and_deleted_objects_make_room(site):
    site.command("install", UNRULY)
    process = site.start("run", UNRULY, WAKELINE_LOG_MAX_BYTES="256Ki").ready()
    for edit in range(20):
        for number in range(10):
            put_config(site, f"kept-{number}", f"{edit:>5000}")
    for number in range(80):
        put_config(site, f"brief-{number}", "x" * 5000)
        site.objects("v1", "ConfigMap").delete(f"brief-{number}")
    (pranks := site.objects("test.example.com/v1", "Prank")).create("a")
    pranks.reaches("a", heard="")

    right = {f"kept-{number}": "19" for number in range(10)}
    until(
        lambda: {n: c["data"]["a"].strip() for n, c in newest(site, "ConfigMap").items()} == right
    )
    assert any("was trimmed" in record.get("what", "") for record in site.exported())
    until(lambda: not site.status()["problems"])
    assert "NATS has dropped" not in process.output


@pytest.mark.parametrize("cure", ["a larger limit", "deleting"])
def test_a_log_that_is_full_of_newest_states_recovers_with_every_kind_whole(site, cure):
    site.command("install", UNRULY, WIDGETS)
    widgets, flags = site.objects("data.my.domain/v1alpha1", "Widget"), (UNRULY, WIDGETS)
    for number in range(20):
        widgets.create(f"w-{number}")
    site.start("watch", *flags, WAKELINE_LOG_MAX_BYTES="128Ki").ready()
    for number in range(40):
        put_config(site, f"c-{number}", "x" * 5000)
    until(lambda: site.has_problem(FULL, "--log-max-bytes"))
    assert len(newest(site, "Widget")) == 20

    if cure == "deleting":
        for number in range(35):
            site.objects("v1", "ConfigMap").delete(f"c-{number}")
    limit = "128Ki" if cure == "deleting" else "4Mi"
    site.start("reconcile", *flags, WAKELINE_LOG_MAX_BYTES=limit)
    widgets.create("last")
    for name in ("w-0", "last"):
        widgets.reaches(name, total=21)
    until(lambda: len(newest(site, "ConfigMap")) == (5 if cure == "deleting" else 40))
    until(lambda: not site.has_problem(FULL))


def test_deleting_objects_that_have_a_finalizer_cures_a_full_log(site):
    site.start("run", WAKELINE_LOG_MAX_BYTES="128Ki").ready()
    bulk = {"annotations": {"bulk": "x" * 5000}}
    for number in range(10):
        site.vms.create(f"early-{number}", bulk)
        site.vms.active(f"early-{number}")
    for number in range(10):
        site.vms.create(f"late-{number}", bulk)
    for number in range(40):
        site.vms.create(f"small-{number}")
    until(lambda: site.has_problem(FULL))

    for vm in site.vms.all():
        site.vms.delete(vm["metadata"]["name"])
    until(lambda: site.vms.all() == [])
    until(lambda: not site.has_problem(FULL))


def test_state_outlives_a_log_that_a_worker_finds_empty(new_site, own, tmp_path, nats_version):
    nats = own(lambda: Nats(tmp_path / "nats", version=nats_version))
    site, flag = new_site(nats_url=nats.url), f"--controller={CHORES}"
    watcher, worker = site.start("watch", flag), site.start("reconcile", flag)
    for number in range(40):
        site.chores.create(f"c-{number}")
    until(lambda: len(site.rows()) == 40)
    watcher.kill()
    site.chores.delete("c-0")
    site.jetstream(lambda jetstream, stream: jetstream.delete_stream(stream))
    until(lambda: worker.probe("/readyz")[0] == 200 and not worker.metric("wakeline_keys_held"))
    until(lambda: len(site.rows()) < 40)

    site.start("watch", flag)
    for number in range(1, 40):
        site.chores.edit(f"c-{number}", value=1)
    assert {site.chores.reaches(f"c-{n}", done=1)["status"]["runs"] for n in range(1, 40)} == {2}
