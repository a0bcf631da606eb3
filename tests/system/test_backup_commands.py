"""`wakeline backups` and the doctor's check of its store, on fake hosts."""

import json

import pytest

from tests.support.backups import lose
from tests.support.lab import Lab


@pytest.fixture
def lab(site):
    (folder := site.folder / "backups").mkdir()
    hosts = {x: {"driver": "fake", "options": {"folder": str(site.folder / x)}} for x in "ab"}
    return Lab(site, hosts, backups={"folder": str(folder)})


def backed_up(lab):
    lab.site.vms.create("web")
    return lab.backups.status(lab.succeeds(lab.backups, "web"))["id"]


def test_the_doctor_fails_for_a_store_that_is_missing(lab):
    assert "ok    backup store" in lab.site.command("doctor")
    (lab.site.folder / "backups").rmdir()
    done = lab.site.outcome("doctor")
    assert done.returncode == 1 and "mount or make the folder" in done.stdout


def test_a_backup_is_removed_by_either_form_of_its_id_and_only_after_confirmation(lab):
    site = lab.site
    site.start("run")
    first = backed_up(lab)
    second = lab.backups.status(lab.succeeds(lab.backups, "web"))["id"]
    assert "is a VM" in site.command("backups", "remove", f"{site.name}/web", check=False)
    assert "without a good" not in site.command("backups", "remove", "-y", first)
    unconfirmed = site.outcome("backups", "remove", f"{site.name}/{second}")
    assert unconfirmed.returncode == 1 and "without a good backup" in unconfirmed.stdout
    assert [each["status"]["id"] for each in lab.backups.all()] == [second]
    site.command("backups", "remove", "-y", f"{site.name}/{second}")
    assert not lab.backups.all() and "lastGood" not in site.vms.status("web")["backups"]
    assert not list((site.folder / "backups").iterdir())


def test_a_restore_that_fails_grants_the_cluster_nothing(lab):
    site, store = lab.site, lab.site.folder / "backups"
    site.start("run")
    backed_up(lab)
    [file] = (store / site.name).rename(store / "absent").glob("web/backups/*.json")
    file.write_text(file.read_text().replace(site.name, "absent"))
    assert "no namespace absent" in site.command("backups", "restore", "absent/web", check=False)
    assert not list(store.glob("*/web/clusters/*"))
    site.command("backups", "allow", "absent/web")
    assert list(store.glob("*/web/clusters/*"))


@pytest.mark.parametrize("state", ["running", "stopped"])
def test_a_guest_that_has_outlived_its_cluster_never_runs_twice_and_can_be_given_back(lab, state):
    site = lab.site
    worker = site.start("run")
    backed_up(lab)
    worker.stop()
    lose(site.vms, "web")
    [file] = (site.folder / "a").glob("*.json")
    made = json.loads(file.read_text()) | {"state": state}
    renamed = file.name.replace(made["owner"]["cluster"][:8], "earlier")
    made["owner"]["cluster"] = "earlier"
    file.rename(file.with_name(renamed)).write_text(json.dumps(made))
    site.start("run")
    site.command("backups", "restore", f"{site.name}/web")
    name = f"a/{made['id'][:12]}"
    if state == "running":
        assert f"wakeline kept give-back {name}" in site.vms.says("web", "StillRuns")
        assert len(list(site.folder.glob("[ab]/*.json"))) == 1
    else:
        site.vms.active("web")
        assert name in site.vms.says("web", "ServerKept", "ServerKept")
    assert name in site.command("kept", "list")
    site.command("kept", "give-back", name)
    assert lab.settled("web")["status"]["server"]["id"] == made["id"]
    site.replays_clean()
