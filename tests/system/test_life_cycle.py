"""Run policies, drift, ports, limits and adoption, on a real Docker engine."""

import pytest
import yaml

from tests.support.servers import IDLE
from tests.support.site import FINALIZER
from tests.support.waiting import until


def state(dockerd, site, name):
    return dockerd.client.inspect_container(site.vms.status(name)["server"]["id"])["State"]


@pytest.mark.parametrize(
    ("policy", "after_a_clean_exit", "after_a_kill", "after_a_removal"),
    [
        ("Always", "Active", "Active", "Active"),
        pytest.param("OnFailure", "Stopped", "Active", "Active", marks=pytest.mark.thorough),
        ("Once", "Stopped", "Failed", "Failed"),
    ],
)
def test_drift_is_heard_of_and_dealt_with_by_the_policy(
    docker_site, dockerd, policy, after_a_clean_exit, after_a_kill, after_a_removal
):
    site, client = docker_site, dockerd.client
    site.start("run")
    fates = {
        "clean": (client.stop, after_a_clean_exit),
        "killed": (client.kill, after_a_kill),
        "removed": (lambda id: client.remove_container(id, force=True), after_a_removal),
    }
    for name in fates:
        site.vms.create(name, runPolicy=policy)
    for name, (strike, phase) in fates.items():
        until(lambda name=name: site.vms.active(name)["status"]["server"].get("usage"))
        before = site.vms.status(name)
        strike(before["server"]["id"])
        until(lambda name=name, before=before: site.vms.status(name) != before)
        status = site.vms.reaches(name, phase=phase)["status"]
        if phase == "Active":
            assert state(dockerd, site, name)["Running"]
        else:
            assert (
                f"runPolicy is {policy}" in status["reason"] or "runs once only" in status["reason"]
            )
        until(lambda name=name: "(drift" in site.command("history", f"vm/{name}"))


def test_stop_start_and_restart_on_request(docker_site, dockerd):
    site = docker_site
    process = site.start("run")
    site.vms.create("vm", runPolicy="Once")
    starts = [site.vms.active("vm") and state(dockerd, site, "vm")["StartedAt"]]
    site.vms.edit("vm", runPolicy="Stopped")
    until(lambda: site.vms.status("vm")["server"]["state"] == "stopped")
    process.stop()
    process = site.start("run")
    until(lambda: process.metric("wakeline_call_seconds_count", call="Hosts.find"))
    assert not state(dockerd, site, "vm")["Running"]
    for change in ({"runPolicy": "Once"}, {"restartedAt": "1"}, {"restartedAt": "2"}):
        site.vms.edit("vm", **change)
        starts.append(site.vms.active("vm") and state(dockerd, site, "vm")["StartedAt"])
    assert len(set(starts)) == 4 and not process.failed_reconciles


def test_ports_are_published_within_the_operators_limits(docker_site, dockerd):
    site, limits = docker_site, {"images": ["nginx:*"], "cpu": 2, "hostPorts": [31000, 31999]}
    (file := site.folder / "hosts.yaml").write_text(
        yaml.safe_dump({"hosts": {"a": {}}, "limits": limits})
    )
    site.start("run", f"--hosts={file}")
    site.vms.create("web", ports=[{"port": 80, "hostPort": 31080}, {"port": 53, "protocol": "udp"}])
    server = site.vms.active("web")["status"]["server"]
    assert [(p["port"], p["hostPort"] == 31080) for p in server["ports"]] == [
        (53, False),
        (80, True),
    ]
    bindings = dockerd.client.inspect_container(server["id"])["HostConfig"]["PortBindings"]
    assert (
        bindings["80/tcp"] == [{"HostIp": "127.0.0.1", "HostPort": "31080"}] and server["addresses"]
    )

    wishes = [
        {"image": "evil:1"},
        {"ports": [{"port": 22, "hostPort": 22}]},
        {"resource": {"cpu": 3, "memory": "1G"}},
    ]
    for number, wish in enumerate(wishes):
        site.vms.create(f"vm-{number}", **wish)
        assert (
            "does not allow" in site.vms.reaches(f"vm-{number}", phase="Failed")["status"]["reason"]
        )
    site.vms.edit("web", resource={"cpu": 3})
    assert "more cpu than 2" in site.vms.active("web")["status"]["conditions"][-1]["message"]
    assert len(dockerd.containers(site.name)) == 1


def test_controller101s_containers_are_adopted_without_a_restart(docker_site, dockerd):
    site, client, name = docker_site, dockerd.client, f"old-{docker_site.name}"
    made = client.create_container(
        "nginx:stable", IDLE, name=name, host_config={"NanoCpus": 1, "Memory": 2**26}
    )
    client.start(id := made["Id"])
    started = client.inspect_container(id)["State"]["StartedAt"]
    for vm in (name, "impostor"):
        site.vms.create(vm, {"finalizers": [FINALIZER]})
        site.kube.patch(
            f"{site.vms.path}/{vm}/status", {"status": {"phase": "Active", "server": {"id": id}}}
        )
    process = site.start("run")
    assert "run `wakeline adopt`" in site.vms.reaches(name, phase="Failed")["status"]["reason"]

    def adopt(*flags):
        return site.command("adopt", "-n", site.name, *flags, check=None)

    assert adopt().count("several VMs name its container") == 2
    site.vms.delete("impostor")
    site.vms.gone("impostor")
    assert (
        "would adopt" in adopt("--dry-run") and client.inspect_container(id)["Name"] == f"/{name}"
    )
    assert f"adopted {id[:12]}" in adopt()
    assert site.vms.active(name)["status"]["server"]["id"] == id
    details = client.inspect_container(id)
    assert (details["State"]["StartedAt"], details["HostConfig"]["NanoCpus"]) == (started, 10**9)
    site.vms.delete(name)
    site.vms.gone(name)
    assert client.containers(all=True, filters={"id": id}) == [] and "created" not in process.output
