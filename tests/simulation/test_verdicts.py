"""A simulation or a replay passes only for what it has checked, and reaches no real system."""

import asyncio
import socket
import subprocess
from contextlib import suppress
from functools import partial

import psycopg
import pytest

from tests.simulation import apps
from tests.support.shop import config, config_map, controller, shop
from wakeline import Metadata, testing
from wakeline.kinds import ConfigMap, Deployment
from wakeline.simulation.apiserver import ownership
from wakeline.simulation.run import SimulationError
from wakeline.simulation.workloads import deployments


def test_a_crash_fails_a_simulation_unless_the_test_expects_it():
    async def crash(shop, ctx):
        {}["oops"]

    with pytest.raises(AssertionError, match="KeyError: 'oops'"):
        testing.simulate([shop()], controller(crash))
    assert testing.simulate([shop()], controller(crash), allow_failure=True).failures


def test_no_mistake_passes_for_a_refusal_or_behind_a_later_edit():
    async def misplace(shop, ctx):
        await ctx.ensure(ConfigMap(metadata=Metadata(name="a", namespace="other")))

    async def crash_at_first(shop, ctx):
        shop.spec.text or {}["oops"]

    with pytest.raises(AssertionError, match="in its owner's namespace"):
        testing.simulate([shop()], controller(misplace, owns=[ConfigMap]))
    with pytest.raises(AssertionError, match=r"kept failing until a later step: .*oops"):
        testing.simulate([shop(), shop(text="a")], controller(crash_at_first))
    with pytest.raises(AssertionError, match="does not hold"):
        testing.simulate([shop()], controller(), invariants=[lambda ending: ending.all(ConfigMap)])
    with pytest.raises(Exception, match="has no Shop"):
        testing.simulate([config_map()], controller(misplace, owns=[ConfigMap]))


@pytest.mark.parametrize(
    ("module", "function"), [(ownership, "apply"), (deployments, "revision_of")]
)
def test_an_error_of_the_simulation_is_never_swallowed(monkeypatch, module, function):
    async def reconcile(obj, ctx):
        with suppress(Exception):
            await ctx.ensure(apps.deployment())

    monkeypatch.setattr(module, function, lambda *arguments: 1 / 0)
    with pytest.raises(SimulationError) as raised:
        testing.simulate([apps.app()], apps.controller(reconcile, owns=[Deployment]))
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_an_error_of_the_worker_is_never_swallowed(monkeypatch):
    async def reconcile(obj, ctx):
        pass

    monkeypatch.setattr("wakeline_reconciler.scheduler.loops.after_run", lambda *arguments: 1 / 0)
    with pytest.raises(AssertionError, match=r"it breaks the worker: .*ZeroDivisionError"):
        testing.simulate([apps.app()], apps.controller(reconcile))


def test_a_task_group_is_as_sound_as_its_calls():
    async def reconcile(shop, ctx):
        async with asyncio.TaskGroup() as group:
            for name in "ab":
                group.create_task(ctx.ensure(config(name)))

    assert testing.explore(
        [shop()], controller(reconcile, owns=[ConfigMap]), max_runs=40, derive=False
    )


def test_no_connection_program_or_file_is_reached_though_the_error_is_caught(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        host, port = server.getsockname()
        attempts = [
            lambda: socket.create_connection((host, port)),
            lambda: psycopg.connect(host=host, port=port, connect_timeout=2),
            lambda: subprocess.run(["touch", tmp_path / "made"]),
            lambda: (tmp_path / "made").write_text(""),
        ]
        for attempt in attempts:

            async def reach_out(shop, ctx, attempt=attempt):
                try:
                    attempt()
                except BaseException:
                    return

            for check in (testing.simulate, partial(testing.explore, max_runs=2, derive=False)):
                with pytest.raises(AssertionError, match=r"test_verdicts.py:\d+.* real system"):
                    check([shop()], controller(reach_out))
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not (tmp_path / "made").exists()


def test_a_step_deletes_a_child_and_one_that_names_nothing_is_an_error():
    uids = set()

    async def keep(shop, ctx):
        uids.add((await ctx.ensure(config())).metadata.uid)

    keeper = controller(keep, owns=[ConfigMap])
    testing.simulate([shop(), testing.deleted(config_map())], keeper)
    assert len(uids) == 2
    with pytest.raises(AssertionError, match="a step names nothing"):
        testing.simulate([shop(), testing.deleted(config_map("typo"))], keeper)
    with pytest.raises(Exception, match="nothing serves SHOP"):
        testing.simulate([shop() | {"kind": "SHOP"}], keeper)


OPERATOR = """
import helper
import requests
from tests.support.shop import Shop
from wakeline import Controller, Metadata
from wakeline.kinds import ConfigMap, Secret

class Bank:
    async def open(self, name: str) -> None:
        if name == "refused":
            answer = requests.Response()
            answer.status_code, answer._content = 409, b'{"why": "taken"}'
            answer.raise_for_status()

class FakeBank:
    async def open(self, name): ...
    def inventory(self): return []

shops = Controller(
    Shop, owns=[Secret], reads=[ConfigMap], services={Bank: Bank()}, fakes={Bank: FakeBank}
)

@shops.reconcile
async def reconcile(shop, ctx):
    names = shop.metadata
    entries = {"db": helper.db(names)}
    await ctx.ensure(Secret(metadata=Metadata(name=names.name), string_data=entries))
    if settings := await ctx.get(ConfigMap, names.name):
        shop.status.replicas = helper.count(settings.data["count"])
    try:
        await ctx.service(Bank).open(shop.spec.text)
    except requests.HTTPError as error:
        shop.status.found = [str(error.response.status_code), helper.why(error.response)]
"""
HELPER = """
from pathlib import Path
PREFIX = Path(__file__).with_name("prefix.txt").read_text()
def db(names): return f"{PREFIX}{names.namespace}_{names.name}"
def count(text): return int(text)
def why(response): return response.json()["why"]
"""


@pytest.fixture
def project(site):
    """An operator that has run, with an incident for each of its objects but `fine`."""

    class Project:
        def write(self, helper):
            (site.folder / "helper.py").write_text(helper)

        def replay(self, name, *words):
            log = site.folder / f"{name}.jsonl"
            if not log.exists():
                site.command("log", "export", log, "--kind=Shop", f"--name={name}")
            done = site.outcome("replay", log, flag, *words)
            return done.returncode, done.stdout + done.stderr

    (site.folder / "operator_.py").write_text(OPERATOR)
    flag = f"--controller={site.folder / 'operator_.py'}"
    site.environment["PYTHONDONTWRITEBYTECODE"] = "1"
    (site.folder / "prefix.txt").write_text("db-")
    (project := Project()).write(HELPER)
    site.command("install", flag)
    return project, flag


def test_replay_and_simulation_follow_an_incident_and_a_helpers_change(site, project):
    project, flag = project
    site.expects_traceback = True
    shops = site.objects("test.example.com/v1", "Shop")
    site.kube.create(site.objects("v1", "ConfigMap").path, config_map("misread", count="many"))
    worker = site.start("run", flag)
    shops.create("fine", text="refused")
    shops.create("misread")
    shops.reaches("fine", found=["409", "taken"])
    worker.says("invalid literal")
    worker.stop()

    assert project.replay("fine")[0] == 0 and project.replay("misread")[0] == 0
    for way in ("--simulate", "--explore"):
        code, said = project.replay("misread", way)
        assert code == 1 and "invalid literal" in said, said

    project.write(HELPER.replace("int(text)", "int(text) if text.isdigit() else 1"))
    code, said = project.replay("misread", "--simulate")
    assert code == 0 and "this recorded failure did not happen" in said, said

    project.write(HELPER.replace("}_{", "}-{"))
    code, said = project.replay("fine")
    assert code == 1 and "inconclusive" in said, said
    project.write(HELPER)
    (site.folder / "prefix.txt").write_text("wrong-")
    assert project.replay("fine")[0] == 1
