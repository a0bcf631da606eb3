"""kill -9 at each step of a create and a delete ends with exactly one container for each VM."""

import pytest

from tests.support.waiting import until

OBJECT, STATUS = r"PATCH .*/virtualmachines/vm$", r"PATCH .*/virtualmachines/vm/status"
CREATE = [
    ("api", OBJECT),
    ("docker", "POST .*/create"),
    ("docker", "POST .*/start"),
    ("api", STATUS),
]
DELETE = [("api", STATUS), ("docker", "POST .*/stop"), ("docker", "DELETE "), ("api", OBJECT)]


# To the watcher, the moment before a step is the moment after the one before it.
@pytest.mark.parametrize(
    ("victim", "after"),
    [
        pytest.param("reconcile", False, marks=pytest.mark.thorough),
        ("reconcile", True),
        pytest.param("watch", True, marks=pytest.mark.thorough),
    ],
)
@pytest.mark.parametrize("step", range(4))
def test_kill_at_each_step(docker_site, dockerd, http_proxy, proxy, victim, step, after):
    site, proxies = docker_site, {"api": proxy, "docker": http_proxy(docker=dockerd)}
    site.environment["DOCKER_HOST"] = proxies["docker"].url
    kubeconfig = site.kubeconfig(proxy.url)
    processes = {role: site.start(role, kubeconfig) for role in ("watch", "reconcile")}

    def crash_during(action, steps):
        target, request = steps[step]
        held = proxies[target].hold(request, after=after)
        action("vm")
        held.wait()
        processes[victim].kill()
        held.release() if victim == "watch" else held.drop()
        processes[victim] = site.start(victim, kubeconfig)

    crash_during(site.vms.create, CREATE)
    server = site.vms.active("vm")["status"]["server"]["id"]
    assert [(c["Id"], c["State"]) for c in dockerd.containers(site.name)] == [(server, "running")]
    assert sum(call.status == 201 for call in proxies["docker"].matching("POST .*/create")) == 1

    until(lambda: site.vms.status("vm")["server"].get("usage"))  # The last write for a while.
    crash_during(site.vms.delete, DELETE)
    site.vms.gone("vm")
    assert dockerd.containers(site.name) == []
    until(lambda: site.changes()[-1] == ("delete", "vm"))
