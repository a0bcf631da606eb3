"""From a manifest to a container and back, on a real API server, NATS and Docker engine."""

import json
from pathlib import Path

import pytest

from tests.support.servers import IDLE
from tests.support.site import FINALIZER
from tests.support.waiting import until

EXAMPLE = Path(__file__).parents[2] / "examples/vm.yaml"


def inspect(dockerd, vm):
    return dockerd.client.inspect_container(vm["status"]["server"]["id"])


def test_the_example_becomes_a_limited_container_and_leaves_nothing(docker_site, dockerd):
    site, kubectl = docker_site, docker_site.kube.kubectl
    site.start("run", "--threads=2", "-v=3", "--logtostderr")
    kubectl("apply", "-n", site.name, "-f", EXAMPLE)
    kubectl("wait", "-n", site.name, "--for=condition=Ready", "vm/test-vm", "--timeout=60s")

    details = inspect(dockerd, vm := site.vms.get("test-vm"))
    host = details["HostConfig"]
    assert details["State"]["Running"]
    assert (host["CpuQuota"] / host["CpuPeriod"], host["Memory"]) == (2, 4 * 10**9)
    assert (host["Privileged"], host["Binds"], details["Mounts"]) == (False, None, [])
    assert vm["metadata"]["finalizers"] == [FINALIZER]

    until(lambda: site.vms.status("test-vm")["server"].get("usage"))
    header, row = map(str.split, kubectl("get", "vms", "-n", site.name).splitlines())
    assert header == ["NAME", "STATUS", "CPU", "MEMORY", "AGE"]
    assert row[:2] == ["test-vm", "Active"]
    assert 0 <= float(row[2]) <= 100 and 0 <= float(row[3]) < 100
    until(lambda: [notice["reason"] for notice in site.notices()] == ["Created"])

    kubectl("delete", "-n", site.name, "vm/test-vm")
    assert dockerd.containers(site.name) == []
    until(lambda: site.rows() == [])


def test_similar_names_and_other_namespaces_get_their_own_containers(docker_site, dockerd):
    site = docker_site
    site.environment["WAKELINE_NAMESPACE"] = None
    labelled = {"labels": {"site": site.name}}
    other = site.vms_in(f"{site.name}-b")
    site.start("run", f"--selector=site={site.name}")
    places = [(site.vms, "web"), (site.vms, "web-2"), (other, "web")]
    for vms, name in places:
        vms.create(name, labelled)
    ids = [vms.active(name)["status"]["server"]["id"] for vms, name in places]
    assert len(set(ids)) == 3

    site.vms.delete("web")
    site.vms.gone("web")
    assert {each["Id"] for each in dockerd.containers(site.name)} == set(ids[1:])


def test_a_resize_keeps_the_container_and_a_new_command_needs_consent(docker_site, dockerd):
    site, odd = docker_site, "$(id) `id` \"'; \x1b[31m"
    site.start("run")
    site.vms.create("vm", resource={"cpu": "500m", "memory": "64Mi"})
    first = inspect(dockerd, site.vms.active("vm"))

    site.vms.edit("vm", resource={"cpu": 1.5, "memory": "1Gi"})
    resized = inspect(dockerd, site.vms.active("vm"))
    assert (resized["Id"], resized["State"]["StartedAt"]) == (
        first["Id"],
        first["State"]["StartedAt"],
    )
    assert (resized["HostConfig"]["CpuQuota"], resized["HostConfig"]["Memory"]) == (150_000, 2**30)

    site.vms.edit("vm", command=[*IDLE, odd], env=[{"name": "A", "value": odd}])
    refused = site.vms.active("vm")
    assert "set spec.allowReplace" in refused["status"]["conditions"][-1]["message"]
    assert inspect(dockerd, refused)["State"]["StartedAt"] == first["State"]["StartedAt"]
    site.vms.edit("vm", allowReplace=True)
    replaced = inspect(dockerd, site.vms.active("vm"))
    assert [replaced["Path"], *replaced["Args"]] == [*IDLE, odd]
    assert f"A={odd}" in replaced["Config"]["Env"]
    assert (
        [each["Id"] for each in dockerd.containers(site.name)] == [replaced["Id"]] != [first["Id"]]
    )


def test_a_server_that_exits_is_reported_and_restarted_with_backoff(docker_site):
    site = docker_site
    site.start("run")
    site.vms.create("vm", command=["sh", "-c", "exit 3"])
    site.vms.reaches("vm", phase="Failed", reason="the server exited with code 3")
    until(lambda: any(row["attempts"] >= 3 for row in site.rows()))
    site.vms.edit("vm", command=IDLE, allowReplace=True)
    site.vms.active("vm")


def test_a_strangers_container_of_the_same_name_is_never_touched(docker_site, dockerd):
    site = docker_site
    uid = site.vms.create("vm")["metadata"]["uid"]
    cluster = site.kube.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    stranger = dockerd.client.create_container(
        "nginx:stable", name=f"wl-{site.name}-{cluster[:8]}-{uid}"
    )
    site.start("run")
    assert "is not this VM's" in site.vms.reaches("vm", phase="Failed")["status"]["reason"]
    site.vms.delete("vm")
    site.vms.gone("vm")
    assert dockerd.client.inspect_container(stranger)["State"]["Status"] == "created"


@pytest.mark.parametrize("step", ["GET .*/images/", "POST .*/containers/create", "POST .*/start"])
def test_a_vm_that_failed_at_any_step_can_be_deleted(docker_site, dockerd, http_proxy, step):
    site, engine = docker_site, http_proxy(docker=dockerd)
    engine.refuse(step, times=1000, status=500, text=json.dumps({"message": "disk on fire"}))
    site.start("run", DOCKER_HOST=engine.url)
    site.vms.create("vm")
    assert "disk on fire" in site.vms.reaches("vm", phase="Failed")["status"]["reason"]
    site.vms.delete("vm")
    site.vms.gone("vm")
    assert dockerd.containers(site.name) == []


def test_an_unreachable_engine_means_unknown_and_never_absent(docker_site, dockerd):
    site = docker_site
    site.start("watch")
    worker = site.start("reconcile")
    site.vms.create("vm")
    server = site.vms.active("vm")["status"]["server"]["id"]
    worker.stop()

    worker = site.start("reconcile", DOCKER_HOST=f"unix://{site.folder}/nothing")
    assert site.vms.reaches("vm", phase="Unknown")["status"]["server"]["id"] == server
    site.vms.delete("vm")
    until(lambda: site.vms.status("vm")["phase"] == "Terminating")
    until(lambda: "does not answer" in site.vms.status("vm").get("reason", ""))
    worker.stop()

    site.start("reconcile")
    site.vms.gone("vm")
    assert dockerd.containers(site.name) == []


def test_the_sweeper_stops_and_keeps_an_orphan_and_touches_nothing_else(docker_site, dockerd):
    site = docker_site
    process = site.start("run")
    for name in ("kept", "orphan"):
        site.vms.create(name)
    kept, orphan = (inspect(dockerd, site.vms.active(name)) for name in ("kept", "orphan"))
    copy = dockerd.client.create_container("nginx:stable", labels=orphan["Config"]["Labels"])
    process.stop()
    site.vms.edit("orphan", {"finalizers": []})
    site.vms.delete("orphan")

    site.start("run", "--orphan-grace=1s")
    expected = {kept["Id"]: "running", orphan["Id"]: "exited", copy["Id"]: "created"}
    until(lambda: {x["Id"]: x["State"] for x in dockerd.containers(site.name)} == expected)


def test_env_is_hidden_and_can_come_from_a_secret(docker_site, dockerd):
    site, secret = docker_site, {"metadata": {"name": "db"}, "stringData": {"pw": "from-secret"}}
    site.start("run")
    source = {"secretKeyRef": {"name": "db", "key": "pw"}}
    env = [{"name": "A", "value": "in-the-spec"}, {"name": "B", "valueFrom": source}]
    site.vms.create("web", env=env)
    site.vms.says("web", "NoSecret")
    site.kube.create(site.objects("v1", "Secret").path, secret)
    given = inspect(dockerd, site.vms.active("web"))["Config"]["Env"]
    assert {"A=in-the-spec", "B=from-secret"} <= set(given)
    site.replays_clean()
    shown = (site.folder / "log.jsonl").read_text() + site.processes[0].output
    assert "in-the-spec" not in shown and "from-secret" not in shown
