"""A program that runs a `Manager` on its own event loop, with no command line."""

import asyncio
import dataclasses

import click
import pytest

from wakeline import SetupError
from wakeline.cli.main import main
from wakeline.controllers.at import ats
from wakeline.controllers.vm import vms
from wakeline.localstack.ports import free_port
from wakeline.runtime import (
    ClusterOptions,
    Manager,
    NatsOptions,
    VmOptions,
    WatcherOptions,
    WorkerOptions,
)


async def test_a_watcher_and_a_worker_in_one_program_serve_until_they_are_stopped(site):
    shared = {
        "cluster": ClusterOptions(kubeconfig=str(site.plane.api.kubeconfig)),
        "nats": NatsOptions(urls=site.nats_url, installation=site.name, log_max_bytes=2**24),
        "namespace": site.name,
    }
    watching = Manager([vms], worker=None, listen=("127.0.0.1", free_port()), **shared)
    working = Manager(
        [vms],
        watcher=None,
        worker=WorkerOptions(store=site.store_url, journal_max_bytes=2**24),
        vm=VmOptions(vm_driver="fake", fake_dir=site.folder / "fake"),
        listen=("127.0.0.1", free_port()),
        **shared,
    )
    stop, tasks_before = asyncio.Event(), asyncio.all_tasks()
    running = asyncio.gather(watching.run(stop), working.run(stop))
    try:
        site.vms.create("web")
        await asyncio.to_thread(site.vms.active, "web")
        status = await asyncio.to_thread(site.status)
        assert (len(status["watchers"]), len(status["workers"])) == (1, 1)
    finally:
        stop.set()
        await running
    assert len(site.servers()) == 1
    assert site.rows("leases") == []
    assert asyncio.all_tasks() == tasks_before
    assert asyncio.get_running_loop().get_task_factory() is None


@pytest.mark.parametrize(
    ("make", "remedy"),
    [
        (lambda: Manager(ats), r"a list of controllers"),
        (lambda: Manager([ats, ats.using()]), r"two controllers are named at"),
        (lambda: Manager([ats], watcher=None, worker=None), r"a watcher, a worker or both"),
        (lambda: Manager([vms]), r"pass vm=VmOptions"),
        (lambda: Manager([ats], namespace="a.*"), r"cannot name a namespace"),
        (lambda: NatsOptions(installation="a.>"), r"cannot name an installation"),
        (lambda: WorkerOptions(concurrency=0), r"concurrency=...\) takes a number above zero"),
        (lambda: WatcherOptions(retention="24h"), r"takes a number above zero, not '24h'"),
    ],
)
def test_a_wiring_mistake_is_refused_before_anything_connects(make, remedy):
    with pytest.raises(SetupError, match=remedy):
        make()


def test_an_option_shows_no_password():
    shown = repr([NatsOptions(urls="nats://a:hunter2@b"), WorkerOptions(store="password=hunter2")])
    assert "hunter2" not in shown


@pytest.mark.parametrize(
    "options", [ClusterOptions, NatsOptions, WatcherOptions, WorkerOptions, VmOptions]
)
def test_each_field_has_the_default_of_its_flag(options, monkeypatch):
    run = main.commands["run"]
    for variable in (name for each in run.params for name in each.envvar):
        monkeypatch.delenv(variable, raising=False)
    run.parse_args(context := click.Context(run), [])
    flags = context.params | {"urls": ",".join(context.params["urls"])}
    defaults = dataclasses.asdict(options())
    assert defaults == {name: flags[name] for name in defaults}
