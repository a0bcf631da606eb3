"""Missing CRDs and roles, bad objects, and the ways into a cluster."""

import base64
import json
import re
import sys
from pathlib import Path

import pytest

from tests.support.kube import CRDS
from tests.support.servers import CHORES
from tests.support.site import WATCHED_KINDS
from tests.support.waiting import until
from wakeline._internal.serving import crd
from wakeline.controllers.vm import VirtualMachine, VirtualMachineDisk
from wakeline.controllers.vm.request_models import REQUEST_KINDS
from wakeline.localstack.servers import ControllerManager

FIXTURES = Path(__file__).parents[1] / "fixtures"
CRD = f"{CRDS}/virtualmachines.cloudnative.tw"


def grant(site):
    places = [f"--{each}={site.name}" for each in ("installation", "namespace", "home")]
    site.kube.kubectl("apply", "-f-", input=site.command("manifests", "--rbac", *places))


def as_account(site, role):
    return site.kubeconfig(user={"token": site.kube.new_token(site.name, f"{site.name}-{role}")})


def test_a_missing_or_outdated_crd_is_named_once_and_waited_for(bare_site, http_proxy):
    site, proxy = bare_site, http_proxy(api=bare_site.plane.api)
    both = [site.start(role, site.kubeconfig(proxy.url)) for role in ("watch", "reconcile")]
    until(lambda: len(proxy.matching("GET /apis/cloudnative.tw/v1alpha1$")) >= 8)
    for process in both:
        process.not_ready_because("is not installed", "`wakeline install`")
        assert process.output.count("virtualmachines.cloudnative.tw is not installed") == 1

    outdated = crd.definition(VirtualMachine)
    del outdated["spec"]["versions"][0]["subresources"]
    site.kube.create(CRDS, outdated)
    for process in both:
        process.not_ready_because("no status subresource", "`wakeline install`")
    site.vms.create("vm")

    assert site.command("install").startswith("installed virtualmachines.cloudnative.tw\n")
    site.vms.active("vm")
    assert [process.output.count("no status subresource") for process in both] == [1, 1]


def test_missing_roles_are_named_once_and_waited_for(site):
    watcher = site.start("watch", as_account(site, "watcher"))
    worker = site.start("reconcile", as_account(site, "reconciler"))
    site.vms.create("vm")
    watcher.not_ready_because("watch of virtualmachines", "forbidden", "wakeline manifests --rbac")
    worker.not_ready_because("patch virtualmachines/status", "wakeline manifests --rbac")
    about_access = re.compile(r"WARNING .*(forbidden|rbac)", re.IGNORECASE)
    until(lambda: len(about_access.findall(watcher.output)) == WATCHED_KINDS)
    assert len(about_access.findall(worker.output)) == 1
    grant(site)
    site.vms.active("vm")
    until(site.notices)
    # While the roles arrive one by one, a watch may miss another right, and name that too.
    said = re.findall(r"WARNING (.*forbidden.*)", watcher.output)
    assert len(set(said)) == len(said) >= WATCHED_KINDS


def test_a_vm_under_the_first_releases_crd_runs_once_todays_are_installed(bare_site):
    site = bare_site
    site.kube.kubectl("apply", "-f", FIXTURES / "crd-1.yaml")
    site.kube.kubectl("wait", "--for=condition=Established", "crd", "--all")
    site.vms.create("vm")
    process = site.start("run")
    process.not_ready_because("virtualmachinesnapshots", "`wakeline install`")

    site.command("install")
    process.ready()
    site.vms.active("vm")
    assert process.failed_reconciles == []


@pytest.mark.thorough
def test_a_crd_can_come_and_go_while_other_kinds_carry_on(lone_site):
    site = lone_site
    site.start("run", "--controller=vm", f"--controller={CHORES}")
    for round in range(3):
        until(lambda: site.kube.call("POST", site.vms.path, site.vms.manifest("vm")).ok)
        site.vms.active("vm")
        site.kube.delete(CRD)
        until(lambda: site.kube.get(CRD) is None)
        assert site.servers() == []
        site.chores.create(f"chore-{round}")
        site.chores.reaches(f"chore-{round}", done=0)
        site.plane.install()
    until(lambda: not any(row["controller"] == "vm" for row in site.rows()))


def test_one_bad_object_gets_a_condition_and_stops_no_other(bare_site):
    site, loose = bare_site, crd.definition(VirtualMachine)
    schema = loose["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"] = {"x-kubernetes-preserve-unknown-fields": True}
    for each in (loose, *map(crd.definition, (*REQUEST_KINDS, VirtualMachineDisk))):
        site.kube.create(CRDS, each)
    until(lambda: site.kube.call("POST", site.vms.path, site.vms.manifest("spoilt")).ok)
    process = site.start("run")
    site.vms.active("spoilt")
    process.stop()
    site.vms.edit("spoilt", resource={"cpu": "lots"})
    site.vms.create("deep", resource=json.loads("[" * 400 + "]" * 400))
    for number in range(10):
        site.vms.create(f"good-{number}")

    site.start("run")
    for number in range(10):
        site.vms.active(f"good-{number}")
    [ready] = site.vms.reaches("spoilt", phase="Failed")["status"]["conditions"]
    assert (ready["status"], ready["reason"]) == ("False", "Invalid")
    assert "spec.resource.cpu" in ready["message"]
    site.vms.reaches("deep", phase="Failed")
    site.vms.delete("spoilt")
    site.vms.gone("spoilt")
    assert len(site.servers()) == 10


@pytest.mark.parametrize("amount", [2, "2", 0.5, "500m", "4G", "512Mi", "1e3", ".5"])
def test_quantities_are_taken_as_people_write_them(site, amount):
    created = site.vms.create("vm", resource={"cpu": amount, "memory": amount})
    assert created["status"] == {"phase": "Creating"}
    assert VirtualMachine.model_validate(created).spec.resource.cpu > 0


@pytest.mark.parametrize("amount", [0, "0", "0Gi", -1, "-1", "lots", "1K", "", True, {}, [], [1]])
def test_nonsense_is_refused_at_apply_time_by_field(site, amount):
    manifest = site.vms.manifest("vm", resource={"cpu": 1, "memory": amount})
    answer = site.kube.call("POST", site.vms.path, manifest)
    assert answer.status_code == 422
    assert "spec.resource.memory" in answer.json()["message"]


def test_a_deleted_namespace_empties_although_it_refuses_events(lone_site, own, tmp_path):
    site = lone_site
    own(lambda: ControllerManager(tmp_path / "manager", site.plane.api))
    site.start("run")
    site.vms.create("vm")
    site.vms.create("failing", image="a:missing")
    site.vms.active("vm")
    site.kube.delete(f"/api/v1/namespaces/{site.name}")
    until(lambda: site.kube.get(f"/api/v1/namespaces/{site.name}") is None)
    assert site.servers() == []


def test_a_broken_api_service_does_not_hold_up_the_start(lone_site):
    site = lone_site
    spec = {"group": "broken.example.com", "version": "v1", "insecureSkipTLSVerify": True}
    spec |= {"service": {"namespace": "default", "name": "absent"}}
    spec |= {"groupPriorityMinimum": 100, "versionPriority": 100}
    service = {"metadata": {"name": "v1.broken.example.com"}, "spec": spec}
    site.kube.create("/apis/apiregistration.k8s.io/v1/apiservices", service)
    until(lambda: site.kube.call("GET", "/apis/broken.example.com/v1").status_code == 503)
    site.start("run")
    site.vms.create("vm")
    site.vms.active("vm")


@pytest.mark.thorough
def test_a_swapped_token_file_is_read_again_after_a_401(site):
    grant(site)
    account, link = f"{site.name}-reconciler", site.folder / "token"

    def issue(name):
        (site.folder / name).write_text(token := site.kube.new_token(site.name, account) + "\n")
        (site.folder / "next").symlink_to(name)
        (site.folder / "next").replace(link)
        return token.strip()

    old = issue("first")
    site.start("watch")
    worker = site.start("reconcile", site.kubeconfig(user={"tokenFile": "token"})).ready()
    site.kube.delete(f"/api/v1/namespaces/{site.name}/serviceaccounts/{account}")
    worker.not_ready_because("does not accept our credentials")
    new = issue("second")
    site.vms.create("vm")
    site.vms.active("vm")
    assert old not in worker.output and new not in worker.output


def test_an_exec_plugin_is_run_again_when_its_token_expires(site):
    plugin, runs = site.folder / "plugin.py", site.folder / "runs"
    plugin.write_text(
        "import datetime, json, os\n"
        f"open({str(runs)!r}, 'a').write('x')\n"
        "soon = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=2)\n"
        "status = {'token': os.environ['TOKEN'], 'expirationTimestamp': soon.isoformat()}\n"
        "version = json.loads(os.environ['KUBERNETES_EXEC_INFO'])['apiVersion']\n"
        "print(json.dumps({'apiVersion': version, 'kind': 'ExecCredential', 'status': status}))\n"
    )
    command = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}
    command |= {"args": [str(plugin)], "env": [{"name": "TOKEN", "value": site.plane.api.token}]}
    site.start("run", site.kubeconfig(user={"exec": command})).ready()
    until(lambda: len(runs.read_text()) >= 3)
    site.vms.create("vm")
    site.vms.active("vm")


def test_proxy_url_is_honoured_and_its_password_kept(site, tcp_proxy):
    tunnel, password = (
        tcp_proxy(site.plane.api.port, tunnel="http"),
        base64.b16encode(b"pw").decode(),
    )
    through = {"proxy-url": f"http://user:{password}@127.0.0.1:{tunnel.port}"}
    closed = tcp_proxy(site.plane.api.port)
    closed.cut = True
    process = site.start("run", site.kubeconfig(f"https://127.0.0.1:{closed.port}", **through))
    site.vms.create("vm")
    site.vms.active("vm")
    assert closed.connections == [] and password not in process.output
