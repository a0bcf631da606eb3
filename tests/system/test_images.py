"""Pulls by a real engine, from a registry of the test's own."""

import base64
import json
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.support.servers import IDLE, busybox_layer
from tests.support.waiting import eventually, until
from wakeline import ReconcileError
from wakeline.localstack.child import Child
from wakeline_drivers.docker import DockerDriver
from wakeline_drivers.docker.engine import Refused
from wakeline_drivers.docker.images import Images


@pytest.fixture
def image(dockerd, own, tmp_path):
    return start_registry(dockerd, own, tmp_path)


def start_registry(dockerd, own, tmp_path):
    (tmp_path / "layer.tar").write_bytes(busybox_layer())
    script, port = Path(__file__).parents[1] / "support/registry.py", dockerd.registry_port()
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


async def test_each_engine_pulls_with_todays_credentials_and_tells_of_a_late_failure(
    each_engine, own, tmp_path, monkeypatch
):
    image = start_registry(each_engine, own, tmp_path)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))

    def rotate(password):
        (tmp_path / "login").write_text(login := base64.b64encode(b"me:" + password).decode())
        auths = {image("").partition("/")[0]: {"auth": login}}
        (tmp_path / "config.json").write_text(json.dumps({"auths": auths}))

    rotate(b"first")
    driver = DockerDriver(url=each_engine.url)
    with pytest.raises(ReconcileError, match=r"(?i)verification failed|digest|unexpected EOF"):
        await eventually(lambda: driver.prepare(image("broken")))
    rotate(b"second")
    await eventually(lambda: driver.prepare(image("good")))
    assert each_engine.client.inspect_image(image("good"))


async def test_a_pull_that_fails_with_details_alone_has_failed():
    """Newer engines deprecate the field `error`."""
    client = Mock()
    client.inspect_image.side_effect = Refused("no such image", 404)
    client.pull.return_value = [{"errorDetail": {"message": "no space left"}}]

    async def call(work):
        return work(client)

    with pytest.raises(ReconcileError, match="no space left"):
        await Images(Mock(call=call)).prepare("image")
