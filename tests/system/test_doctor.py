"""`wakeline doctor` names each cause, and the commands that it gives do mend them."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

from tests.support.servers import Nats
from tests.support.waiting import PATIENCE, until
from wakeline.events.connection import NatsAddress
from wakeline.events.log import LogSettings
from wakeline.localstack import binaries
from wakeline.runtime.doctor import server_checks
from wakeline_store.database import Database


def failures(site, *words):
    done = site.outcome("doctor", "-ojson", "--vm-driver=fake", *words)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return {each["subject"]: each for each in report["checks"] if each["result"] == "fail"}


def run_as_administrator(site, command):
    folders = [Path(sys.executable).parent, binaries.fetched("kubectl").parent, os.environ["PATH"]]
    environment = site.command_environment | {"PATH": os.pathsep.join(map(str, folders))}
    subprocess.run(["sh", "-c", command], env=environment, check=True)


def test_a_missing_crd_and_a_missing_verb_are_mended_by_its_commands(bare_site):
    site = bare_site
    assert all("not installed" in each["finding"] for each in failures(site).values())
    missing = failures(site)["kind virtualmachines.cloudnative.tw"]
    run_as_administrator(site, missing["remedy"])
    assert failures(site) == {}

    account = f"{site.name}-reconciler"
    theirs = site.kubeconfig(user={"token": site.kube.new_token(site.name, account)})
    flags = (theirs, "--role=worker", f"--lease-lock-namespace={site.name}")
    remedy = failures(site, *flags)["RBAC of the worker"]["remedy"]
    assert theirs in remedy
    run_as_administrator(site, remedy.replace(theirs, ""))
    until(lambda: failures(site, *flags) == {})

    role = (
        f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{account}:{site.name}:vm.cloudnative.tw"
    )
    rules = [
        r for r in site.kube.get(role)["rules"] if r["resources"] != ["virtualmachines/status"]
    ]
    site.kube.patch(role, {"rules": rules})
    [denied] = until(lambda: failures(site, *flags)).values()
    assert denied["finding"] == "it may not patch virtualmachines/status"
    assert not list(site.folder.glob(".local/**/*")), "it must make no store"
    assert "has no stream" in site.status()["problems"][0], "it must make no log"

    site.start("reconcile", theirs)
    until(lambda: "patch virtualmachines/status" in str(site.status()["problems"]))


def test_every_server_gets_its_own_finding_and_no_password_shows(site, own, postgres, tmp_path):
    poor = own(lambda: Nats(tmp_path / "nats", {"jetstream": False, "max_payload": 4096}))
    (hosts := tmp_path / "hosts.yaml").write_text("hosts: {a: {driver: docker}, b: {driver: x}}")
    store = postgres.url().replace(postgres.password, "hunter2")
    flags = [f"--nats={poor.url}", f"--store={store}", f"--hosts={hosts}"]
    found = failures(site, site.kubeconfig(user={"token": "hunter2"}), *flags)
    assert set(found) == {
        "kubeconfig",
        "NATS payload limit",
        "JetStream",
        "store",
        "host a",
        "host b",
    }
    assert all(each["remedy"] for each in found.values())
    assert "hunter2" not in str(found) and poor.password not in str(found)

    postgres.execute(f"CREATE USER {site.name} PASSWORD 'p'")
    database = postgres.new_database()
    postgres.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC", database.rpartition("/")[2])
    store = database.replace(f"wakeline:{postgres.password}", f"{site.name}:p")
    found = failures(site, f"--store={store}", "--nats=nats://127.0.0.1:1")
    assert set(found) == {"store", "NATS"} and "GRANT CREATE" in found["store"]["finding"]


def test_each_servers_version_is_checked(site, postgres, each_engine):
    site.environment = each_engine.environment
    done = site.outcome("doctor", "-ojson", f"--store={postgres.new_database()}")
    checks = json.loads(done.stdout)["checks"]
    versions = [
        each["finding"] for each in checks if each["finding"].endswith(("supported", "tested"))
    ]
    engine = "Podman" if each_engine.name == "podman" else "Docker"
    assert [each.split()[0] for each in versions] == ["Kubernetes", "NATS", "Postgres", engine]
    assert done.returncode == 0


async def test_a_slow_import_for_the_store_holds_up_no_other_check(site, postgres, monkeypatch):
    nats_has_answered = threading.Event()

    def slow(address):
        assert nats_has_answered.wait(PATIENCE)
        return Database(address)

    monkeypatch.setattr(server_checks, "Database", slow)
    nats = server_checks.nats(LogSettings(NatsAddress((site.nats_url,))))
    store = server_checks.store(postgres.url())
    (of_nats := asyncio.ensure_future(anext(nats))).add_done_callback(
        lambda _: nats_has_answered.set()
    )
    assert [each.result async for each in store] == ["ok", "ok"]
    assert (await of_nats).result == "ok"
    await nats.aclose()
