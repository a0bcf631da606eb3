"""deploy/ on a real API server, with the processes under its service accounts."""

import base64
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.conftest import available
from tests.support.site import WAKELINE
from tests.support.waiting import until
from wakeline.errors import SetupError

DEPLOY = Path(__file__).parents[2] / "deploy"
ROLES = ("watcher", "reconciler")


@pytest.mark.parametrize(
    ("file", "flags"),
    [
        ("crd.yaml", []),
        ("rbac.yaml", ["--rbac"]),
        ("kcp/export.yaml", ["--api-export-name=wakeline"]),
    ],
)
def test_the_generated_files_are_current(file, flags):
    generated = subprocess.check_output([*WAKELINE, "manifests", *flags], text=True)
    assert (DEPLOY / file).read_text() == generated, "run `make manifests`"


def start_as_deployed(site, role):
    """Do what a kubelet would: none runs here."""
    home, name = "namespaces/wakeline", f"wakeline-{role}"
    pod = site.kube.get(f"/apis/apps/v1/{home}/deployments/{name}")["spec"]["template"]["spec"]
    site.kube.create(f"/api/v1/{home}/pods", {"metadata": {"name": name}, "spec": pod})
    [container] = pod["containers"]
    variables = dict.fromkeys(
        f"WAKELINE_{each}"
        for each in ("NATS", "STORE", "INSTALLATION", "NAMESPACE", "LEADER_ELECT")
    )
    for source in container["envFrom"]:
        secret = site.kube.get(f"/api/v1/{home}/secrets/{source['secretRef']['name']}")
        variables |= {
            key: base64.b64decode(value).decode() for key, value in secret["data"].items()
        }
    for each in container.get("env", ()):
        fields = {"metadata.name": name, "metadata.namespace": "wakeline"}
        variables[each["name"]] = fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
    account = site.kubeconfig(
        user={"token": site.kube.new_token("wakeline", pod["serviceAccountName"])}
    )
    process = site.start(*container["args"], account, **variables)
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        path = container[probe]["httpGet"]["path"]
        until(lambda path=path: process.probe(path)[0] == 200)
    return process


def test_the_manifests_apply_and_grant_enough_and_no_more(bare_site, postgres):
    site, kubectl = bare_site, bare_site.kube.kubectl
    site.program = WAKELINE
    kubectl("apply", "-k", DEPLOY)
    kubectl("apply", "-f", example := DEPLOY / "examples/scale-on-lag.yaml")
    secret = ["-n", "wakeline", "create", "secret", "generic"]
    kubectl(*secret, "wakeline-log", f"--from-literal=WAKELINE_NATS={site.nats_url}")
    kubectl(
        *secret, "wakeline-reconciler", f"--from-literal=WAKELINE_STORE={postgres.new_database()}"
    )
    watcher, worker = (start_as_deployed(site, role) for role in ROLES)

    site.vms.create("vm")
    site.vms.active("vm")
    until(site.notices)
    until(lambda: worker.metric("wakeline_call_seconds_count", call="kubernetes.list_metadata"))
    site.vms.delete("vm")
    site.vms.gone("vm")
    for each in yaml.safe_load(example.read_text())["spec"]["metrics"]:
        assert f"\n{each['pods']['metric']['name']}{{" in worker.probe("/metrics")[1]
    watcher.stop()
    assert "holderIdentity" not in kubectl("get", "-n", "wakeline", "lease", "-o", "yaml")
    assert "forbidden" not in watcher.output + worker.output

    for role, refused in zip(ROLES, ("patch", "delete"), strict=True):
        user = f"--as=system:serviceaccount:wakeline:wakeline-{role}"
        site.vms.create(role)
        words = [refused, "vm", role, *(["--type=merge", "-p={}"] if refused == "patch" else [])]
        assert "forbidden" in kubectl(user, "-n", site.name, *words, check=False)
        assert "forbidden" in kubectl(user, "get", "secrets", "-A", check=False)


@pytest.mark.parametrize("role", ROLES)
def test_a_pod_has_a_temporary_folder_and_probes_on_either_address_family(site, role):
    documents = yaml.safe_load_all((DEPLOY / f"{role}.yaml").read_text())
    [pod] = (each["spec"]["template"]["spec"] for each in documents if each["kind"] == "Deployment")
    [container] = pod["containers"]
    [tmp] = (each["name"] for each in container["volumeMounts"] if each["mountPath"] == "/tmp")
    assert "emptyDir" in next(each for each in pod["volumes"] if each["name"] == tmp)

    with available():
        if os.geteuid() != 0:
            raise SetupError("this listens on every address, so it needs root for a namespace")
    inside = ["unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "-"]
    site.program = [
        *inside,
        "sh",
        "-c",
        f'exec "$@" {shlex.quote(container["args"][1])}',
        "-",
        *WAKELINE,
    ]
    process = site.start(container["args"][0])
    for address in ("127.0.0.1", "::1"):
        connect = f"import socket; socket.create_connection(({address!r}, 8080))"
        probe = ["nsenter", f"--net=/proc/{process.pid}/ns/net", sys.executable, "-Sc", connect]
        until(lambda probe=probe: not subprocess.run(probe, capture_output=True).returncode)


def test_a_kcp_consumer_may_bind_and_accepts_each_claim_of_the_export():
    def read(name):
        return list(yaml.safe_load_all((DEPLOY / f"kcp/{name}.yaml").read_text()))

    def claims(document):
        return {(c["resource"], *c["verbs"]) for c in document["spec"]["permissionClaims"]}

    assert ("secrets", "get") in claims(read("export")[-1]) == claims(read("binding")[0])
    rules = [rule for each in read("access") for rule in each.get("rules", ())]
    assert any((rule["resources"], rule["verbs"]) == (["apiexports"], ["bind"]) for rule in rules)


def test_the_kcp_files_have_what_kcp_gives_no_default_for():
    *schemas, _ = yaml.safe_load_all((DEPLOY / "kcp/export.yaml").read_text())
    for names in (each["spec"]["names"] for each in schemas):
        assert {"kind", "listKind", "plural", "singular"} <= names.keys()
    access = list(yaml.safe_load_all((DEPLOY / "kcp/access.yaml").read_text()))
    [account] = (each["metadata"] for each in access if each["kind"] == "ServiceAccount")
    assert [{"kind": "ServiceAccount", **account}] in [each.get("subjects") for each in access]
