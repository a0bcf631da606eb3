"""Wakeline on a real kcp, set up by the manual's own commands. Run by `make test-kcp`."""

import base64
import json
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.kcp.server import WORKSPACES, Kcp
from tests.support.manual import blocks, text_of
from tests.support.site import Objects
from tests.support.waiting import until
from tests.system.test_own_controllers import CONFIGMAPS, WIDGETS

pytestmark = pytest.mark.timeout(900)

ROOT = Path(__file__).parents[2]
PROVIDE, RUN, BIND = blocks(text_of("how-to/several-clusters").partition("## kcp")[2])[:3]
BINDING = "/apis/apis.kcp.io/v1alpha2/apibindings/wakeline"
VM = "cloudnative.tw/v1alpha1", "VirtualMachine"


class Provider:
    """The workspace `root:wakeline`, and a folder in which the manual's commands run."""

    def __init__(self, kcp, site):
        self.kcp, self.site, self.folder = kcp, site, site.folder / "checkout"
        self.folder.mkdir()
        subprocess.run(["cp", "-r", ROOT / "deploy", self.folder], check=True)
        kcp.new_workspace("wakeline")
        self.kube = kcp.client("root:wakeline")

    def provide(self):
        done = self.kube.shell(PROVIDE, self.folder)
        assert done.returncode == 0, done.stderr

    def start(self, role, *flags):
        _, _, *words = RUN.replace("wakeline.k", f"{self.folder}/wakeline.k").split()
        unset = dict.fromkeys(("WAKELINE_NAMESPACE", "WAKELINE_LEADER_ELECT"))
        return self.site.start(role, *words, *flags, **unset)

    def consumer(self, name, user="consumer"):
        """A workspace that belongs to this user."""
        id, admin = self.kcp.new_workspace(name), self.kcp.client(f"root:{name}")
        admin.kubectl(
            "create", "clusterrolebinding", user, "--clusterrole=cluster-admin", f"--user={user}"
        )
        kube = self.kcp.client(f"root:{name}", user)
        until(lambda: kube.call("GET", "/api/v1/namespaces").ok)
        vms = Objects(kube, *VM, "default", {"resource": {"cpu": 1, "memory": "64Mi"}})
        return SimpleNamespace(name=name, id=id, kube=kube, vms=vms)

    def bind(self, workspace):
        done = workspace.kube.shell(BIND, self.folder)
        assert done.returncode == 0, done.stderr
        until(lambda: workspace.kube.call("GET", workspace.vms.path).ok)
        return workspace


@pytest.fixture
def provider(own, new_site, tmp_path):
    (folder := tmp_path / "kcp").mkdir()
    kcp = own(lambda: Kcp(folder))
    print(kcp.root.get("/version")["gitVersion"])
    return Provider(kcp, new_site(plane=SimpleNamespace(kube=kcp.root, api=kcp.root.api)))


def reasons(workspace):
    events = workspace.kube.get("/api/v1/namespaces/default/events")["items"]
    return {each["reason"] for each in events}


def running_vms(provider, *names):
    workspaces = [provider.bind(provider.consumer(name)) for name in names]
    for each in workspaces:
        each.vms.create("vm")
    for each in workspaces:
        each.server = each.vms.active("vm")["status"]["server"]["id"]
    return workspaces


def servers(site):
    return {(each["owner"]["cluster"], each["id"]) for each in site.servers()}


def test_vms_in_three_workspaces_outlast_a_restart_of_kcp(provider):
    site = provider.site
    provider.provide()
    processes = [provider.start(role) for role in ("watch", "watch", "reconcile", "reconcile")]
    for process in processes:
        process.not_ready_because("waiting for the first APIBinding")
    refused = provider.consumer("outsider", "stranger").kube.shell(BIND, provider.folder)
    assert "no permission to bind" in refused.stderr

    workspaces = running_vms(provider, "a", "b", "c")
    assert servers(site) == {(each.id, each.server) for each in workspaces}
    for each in workspaces:
        until(lambda each=each: reasons(each))
    flags = [f"--kubeconfig={provider.folder}/wakeline.kubeconfig", "--api-export-name=wakeline"]
    assert "All is well" in site.command("doctor", *flags, "--vm-driver=fake")

    provider.kcp.kill()
    processes[2].not_ready_because("kcp")
    provider.kcp.start()
    for each in workspaces:
        until(lambda each=each: each.kube.call("GET", f"{each.vms.path}/vm").ok)
        each.vms.edit("vm", resource={"cpu": 2})
    for each in workspaces:
        each.vms.active("vm")
    assert servers(site) == {(each.id, each.server) for each in workspaces}
    assert site.calls("stop") == []

    snapshots = Objects(workspaces[0].kube, VM[0], "VirtualMachineSnapshot", "default", {})
    snapshots.create("first", vmName="vm")
    until(lambda: snapshots.get("first").get("status", {}).get("phase") == "Succeeded")
    snapshots.delete("first")  # Or its VM would wait for it.
    for each in workspaces:
        each.vms.delete("vm")
        each.vms.gone("vm")
    assert site.servers() == []
    for process in processes:
        process.ready()
    site.replays_clean()


def test_workspaces_that_go_or_shut_us_out_stop_no_other(provider):
    site = provider.site
    provider.provide()
    provider.start("watch")
    worker = provider.start("reconcile", "--orphan-grace=1s", "--lease-duration=1h")
    deleted, unbound, forced, other = running_vms(provider, "deleted", "unbound", "forced", "other")

    unbound.kube.delete(BINDING)
    until(lambda: unbound.kube.get(BINDING) is None)
    provider.kcp.root.delete(f"{WORKSPACES}/{deleted.name}")
    until(lambda: provider.kcp.root.get(f"{WORKSPACES}/{deleted.name}") is None, within=180)
    left = {(each.id, each.server) for each in (forced, other)}
    assert servers(site) == left

    worker.send(signal.SIGSTOP)  # An impatient owner takes our finalizer off meanwhile.
    forced.vms.edit("vm", {"finalizers": None})
    forced.kube.delete(BINDING)
    until(lambda: forced.kube.get(BINDING) is None)
    worker.send(signal.SIGCONT)
    worker.says(f"the workspace {forced.id} no longer binds")
    other.vms.edit("vm", resource={"cpu": 2})
    other.vms.active("vm")
    assert servers(site) == left

    provider.kube.kubectl("delete", "clusterrolebinding", "wakeline")
    worker.not_ready_because("kcp shard", "deploy/kcp/access.yaml")
    other.vms.edit("vm", resource={"cpu": 3})
    site.command("retry", "vm/vm")
    until(lambda: "forbidden" in str(site.stuck().get("vm")))
    provider.kube.kubectl("apply", "-f", ROOT / "deploy/kcp/access.yaml")
    other.vms.active("vm")
    assert servers(site) == left


def test_a_workspace_that_rejects_the_claims_still_has_vms(provider):
    provider.provide()
    provider.start("run")
    [trusting] = running_vms(provider, "trusting")
    file = provider.folder / "deploy/kcp/binding.yaml"
    file.write_text(file.read_text().replace("state: Accepted", "state: Rejected"))
    [wary] = running_vms(provider, "wary")
    for each in (trusting, wary):
        each.kube.kubectl(
            "create", "secret", "generic", "init", "--from-literal=userData=#cloud-config"
        )
        each.vms.create("guest", cloudInit={"secretName": "init"})
    trusting.vms.active("guest")
    until(lambda: "secrets" in json.dumps(wary.vms.status("guest")))
    assert reasons(wary) == set()


def test_the_widget_and_configmap_examples_serve_three_workspaces(provider):
    site, folder, flags = provider.site, provider.folder / "deploy/kcp", [WIDGETS, CONFIGMAPS]
    export = site.command("manifests", "--api-export-name=wakeline", *flags)
    (folder / "export.yaml").write_text(export)
    binding = yaml.safe_load((folder / "binding.yaml").read_text())
    claims = list(yaml.safe_load_all(export))[-1]["spec"]["permissionClaims"]
    accepted = {"state": "Accepted", "selector": {"matchAll": True}}
    binding["spec"]["permissionClaims"] = [each | accepted for each in claims]
    (folder / "binding.yaml").write_text(yaml.safe_dump(binding))
    provider.provide()
    processes = [provider.start(role, *flags) for role in ("watch", "reconcile", "reconcile")]

    for count, name in enumerate("abc", 1):
        workspace = provider.consumer(name)
        workspace.vms = Objects(workspace.kube, "data.my.domain/v1alpha1", "Widget", "default", {})
        widgets, kube = provider.bind(workspace).vms, workspace.kube
        for number in range(count):
            widgets.create(f"w-{number}")
        widgets.reaches("w-0", total=count)

        maps, secrets = (
            Objects(kube, "v1", kind, "default", {}) for kind in ("ConfigMap", "Secret")
        )
        data = {"namespace": f"of-{name}", "secretData": f"marker-{name}"}
        kube.create(
            maps.path, {"metadata": {"name": "wish", "labels": {"name": name}}, "data": data}
        )
        until(lambda maps=maps: "response" in maps.get("wish")["metadata"]["labels"])
        assert (
            base64.b64decode(secrets.get("wish")["data"]["dataFromCM"]).decode() == f"marker-{name}"
        )
        assert kube.get(f"/api/v1/namespaces/of-{name}")
        secrets.delete("wish")
        until(lambda secrets=secrets: secrets.get("wish"))
        kube.patch(f"{maps.path}/wish", {"data": {"secretData": None}})
        secrets.gone("wish")

    widgets.delete("w-2")
    widgets.reaches("w-0", total=2)
    for process in processes:
        process.ready()
    assert "marker-" not in json.dumps(site.exported())
