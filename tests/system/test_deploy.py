"""deploy/ on a real API server, with the processes under its service accounts."""

import base64
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.site import WAKELINE
from tests.support.waiting import until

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
    for probe in ("readinessProbe", "livenessProbe"):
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
