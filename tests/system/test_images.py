"""Pulls by a real engine, from a registry of the test's own."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.servers import IDLE, busybox_layer
from tests.support.waiting import until
from wakeline.cli.stack.child import Child
from wakeline.cli.stack.ports import free_port


@pytest.fixture
def image(dockerd, own, tmp_path):
    (tmp_path / "layer.tar").write_bytes(busybox_layer())
    script, port = Path(__file__).parents[1] / "support/registry.py", free_port()
    command = dockerd.inside(sys.executable, "-P", script, port, tmp_path, json.dumps(IDLE))
    listening = (tmp_path / "listening").exists
    own(lambda: Child("registry", command, tmp_path / "registry.log", is_ready=listening))
    return f"127.0.0.1:{port}/busybox:{{}}".format


def test_a_slow_pull_is_waited_for_holds_no_slot_and_loses_no_edit(docker_site, dockerd, image):
    site = docker_site
    process = site.start("run", "--concurrency=1")
    site.vms.create("slow", image=image("slow"))
    site.vms.reaches("slow", phase="Creating", reason=f"pulling {image('slow')}")
    site.vms.create("quick")
    site.vms.active("quick")

    site.vms.edit("slow", resource={"cpu": 2})
    (site.folder / "go").touch()
    status = site.vms.active("slow")["status"]
    assert status["observedGeneration"] == 2
    assert (
        dockerd.client.inspect_container(status["server"]["id"])["HostConfig"]["CpuQuota"]
        == 200_000
    )
    assert not process.failed_reconciles


@pytest.mark.parametrize(
    ("tag", "cause"), [("broken", "verification failed"), ("absent", "manifest unknown")]
)
def test_a_failed_pull_shows_its_cause_and_backs_off(docker_site, image, tag, cause):
    site = docker_site
    site.start("run")
    for name in ("one", "two"):
        site.vms.create(name, image=image(tag))
    for name in ("one", "two"):
        assert cause in site.vms.reaches(name, phase="Failed")["status"]["reason"]
    until(lambda: any(row["attempts"] >= 2 and row["due"] for row in site.rows()))

    site.vms.edit("one", image=image("good"))
    assert "reason" not in site.vms.active("one")["status"]
