"""`--nats embedded`, and the install that `manifests --deploy` prints.

No kubelet runs here, so a test starts the container's own command, as its service account.
"""

import json
import os
import re
import signal
from pathlib import Path

import pytest
import yaml

from tests.support import forking
from tests.support.servers import CHORES
from tests.support.waiting import until
from wakeline.localstack import binaries, certificates
from wakeline.localstack.ports import free_port

HOOKED = str(Path(__file__).parents[1] / "support/hooked.py")


@pytest.fixture(autouse=True)
def nats_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{binaries.locate('nats-server').parent}:{os.environ['PATH']}")


def installed(site, controller, *words):
    """The documents by kind, once the API server has taken them under the restricted profile."""
    places = [f"--home={site.name}", f"--namespace={site.name}", f"--controller={controller}"]
    text = site.command("manifests", "--deploy", "--image=example/a:1", *places, *words)
    strict = {"pod-security.kubernetes.io/warn": "restricted"}
    site.kube.patch(f"/api/v1/namespaces/{site.name}", {"metadata": {"labels": strict}})
    for _ in range(2):
        site.kube.kubectl("apply", "--server-side", "--warnings-as-errors", "-f-", input=text)
    return {each["kind"]: each for each in yaml.safe_load_all(text)}


def start_pod(site, documents, name, *words, **secret):
    [container] = documents["Deployment"]["spec"]["template"]["spec"]["containers"]
    variables = {
        each["name"]: each.get("value") or secret[each["valueFrom"]["secretKeyRef"]["key"]]
        for each in container["env"]
    }
    account = site.kubeconfig(user={"token": site.kube.new_token(site.name, site.name)})
    file = Path(account.partition("=")[2])
    config = yaml.safe_load(file.read_text())
    config["contexts"][0]["context"]["namespace"] = site.name
    file.write_text(yaml.safe_dump(config))
    unset = dict.fromkeys(["WAKELINE_STORE", "WAKELINE_LEADER_ELECT", "WAKELINE_NAMESPACE"])
    given = unset | variables | {"XDG_STATE_HOME": site.folder / name}
    return site.start(*container["args"], account, *words, **given)


def nats_of(process):
    [pid] = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split() or [None]
    return pid and int(pid)


def test_one_pod_needs_only_its_account_and_a_second_waits_for_its_lease(site):
    documents = installed(site, CHORES)
    pod = documents["Deployment"]["spec"]["template"]["spec"]
    assert not re.search("runAsUser|runAsGroup|fsGroup", json.dumps(pod))  # OpenShift chooses them.
    assert pod["securityContext"]["runAsNonRoot"]
    claim = {"claimName": documents["PersistentVolumeClaim"]["metadata"]["name"]}
    assert {"name": "state", "persistentVolumeClaim": claim} in pod["volumes"]
    assert "Service" not in documents and "PodDisruptionBudget" not in documents
    old = start_pod(site, documents, "old").ready()
    site.chores.create("a")
    until(lambda: site.diary("a"))

    server = nats_of(old)
    os.kill(server, signal.SIGKILL)
    old.says("embedded NATS: it ended with -9")
    site.chores.create("b")
    until(lambda: site.diary("b"))
    site.nats_url, site.environment["XDG_STATE_HOME"] = "embedded", str(site.folder / "old")
    assert "created, uid" in site.command("history", "chore/a")
    [container] = documents["Deployment"]["spec"]["template"]["spec"]["containers"]
    in_the_pod = {each["name"]: each["value"] for each in container["env"]}
    examined = forking.run(["doctor"], in_the_pod | site.command_environment)
    assert examined.returncode == 0 and "chores" in examined.stdout, examined
    assert "virtualmachines" not in examined.stdout
    rival = site.command("run", f"--controller={CHORES}", check=False)
    assert "runs here already" in rival

    new = start_pod(site, documents, "new").ready()
    new.says("waiting for the Lease")
    site.chores.create("c")
    until(lambda: site.diary("c"))
    assert not new.metric("wakeline_reconcile_seconds_count")
    server = nats_of(old)
    old.stop()
    assert old.exit_code == 0 and not Path(f"/proc/{server}").exists()
    assert "has no embedded NATS here" in site.command("status", check=False)
    until(lambda: new.metric("wakeline_reconcile_seconds_count") >= 3)
    site.nats_url = "nats://a:no-such-password@nowhere"


def test_a_pod_that_replaces_another_has_its_state_and_its_history(site):
    documents, in_a_pod = installed(site, CHORES), {"KUBERNETES_SERVICE_HOST": "127.0.0.1"}
    site.environment = in_a_pod | {"XDG_STATE_HOME": str(site.folder / "volume")}
    old = start_pod(site, documents, "volume").ready()
    site.chores.create("a")
    site.chores.reaches("a", runs=1)
    new = start_pod(site, documents, "volume")
    new.says("waiting for the Pod before this one")
    old.stop()
    site.chores.edit("a", value=1)
    site.chores.reaches("a", done=1, runs=2)
    assert "created, uid" in site.command("history", "chore/a", "--nats=embedded")


def test_a_pod_that_has_lost_its_lease_starts_no_reconcile(site):
    pod = start_pod(site, installed(site, CHORES), "pod").ready()
    site.chores.create("a")
    until(lambda: site.diary("a", "end"))
    lease = f"/apis/coordination.k8s.io/v1/namespaces/{site.name}/leases/{site.name}-watcher"
    site.kube.patch(lease, {"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}})
    pod.says("no longer leading")
    site.environment["XDG_STATE_HOME"] = str(site.folder / "pod")
    done = pod.metric("wakeline_reconcile_seconds_count")
    site.command("retry", "chore/a", "--nats=embedded")
    assert pod.metric("wakeline_reconcile_seconds_count") == done
    site.kube.patch(lease, {"spec": {"holderIdentity": None}})
    until(lambda: pod.metric("wakeline_reconcile_seconds_count") > done)


@pytest.mark.parametrize("certificate", ["made", "given"])
def test_the_scaled_out_form_gets_its_webhooks_trusted(site, certificate, cleanup):
    words = ["--webhook-secret=theirs"] * (certificate == "given")
    documents = installed(site, HOOKED, "--replicas=2", *words)
    assert documents["Deployment"]["spec"]["replicas"] == 2 and "PodDisruptionBudget" in documents
    assert ("secrets" in json.dumps(documents["Role"])) == (certificate == "made")
    path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/"
    path += documents["ValidatingWebhookConfiguration"]["metadata"]["name"]
    cleanup.callback(site.kube.delete, path)

    # No Service works here, so the API server is told a URL on loopback.
    port, [webhook] = free_port(), site.kube.get(path)["webhooks"]
    service = webhook["clientConfig"]["service"]
    assert service["name"] == documents["Service"]["metadata"]["name"]
    webhook["clientConfig"] = {"url": f"https://127.0.0.1:{port}{service['path']}"}
    site.kube.patch(path, {"webhooks": [webhook]})
    flags = [f"--webhook-listen={port}"]
    if certificate == "given":
        pair = certificates.ensure(site.folder, "theirs")
        files = {"cert": pair.certificate, "key": pair.key, "ca": pair.certificate}
        flags += [f"--webhook-{name}={file}" for name, file in files.items()]
    secret = {"WAKELINE_NATS": site.nats_url, "WAKELINE_STORE": site.store_url}
    pods = [start_pod(site, documents, name, *flags, **secret) for name in "ab"]
    gadgets = site.objects("test.example.com/v1", "Gadget")

    def is_checked():
        return (
            "too large" in site.kube.call("POST", gadgets.path, gadgets.manifest("b", size=9)).text
        )

    for pod in pods:
        until(lambda pod=pod: pod.probe("/readyz/webhooks")[0] == 200)
    until(is_checked)
    gadgets.create("a")
    gadgets.reaches("a")
    pods[0].stop()
    until(is_checked)
    if certificate == "given":
        trusted = site.kube.get(path)["webhooks"][0]["clientConfig"]["caBundle"]
        for renewed, file in zip(certificates.ensure(site.folder, "renewed"), pair, strict=True):
            renewed.replace(file)
        until(lambda: site.kube.get(path)["webhooks"][0]["clientConfig"]["caBundle"] != trusted)
        until(is_checked)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["manifests", "--deploy"], "needs --image"),
        (["manifests", "--replicas=2"], "goes with --deploy"),
        (["run", f"--webhook-cert={CHORES}"], "both --webhook-cert and --webhook-key"),
        (
            [
                "run",
                f"--controller={HOOKED}",
                f"--webhook-cert={CHORES}",
                f"--webhook-key={CHORES}",
            ],
            "not a certificate and its key",
        ),
        (["new", "My App"], "lower-case letters"),
        (["new", "model"], "pass another as --kind"),
    ],
)
def test_a_mistake_gets_its_remedy(site, words, said):
    assert said in site.command(*words, check=False)


def test_a_deployment_can_replace_an_install_by_url(site, cleanup):
    chosen = [f"--controller={HOOKED}", f"--namespace={site.name}"]
    site.command("install", *chosen, "--webhook-url=https://127.0.0.1:1")
    path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    path += f"/{site.name}.gadget.test.example.com"
    cleanup.callback(site.kube.delete, path)
    text = site.command("manifests", "--deploy", "--image=a", f"--home={site.name}", *chosen)
    site.kube.kubectl("apply", "--server-side", "--field-manager=wakeline", "-f-", input=text)
    assert [*site.kube.get(path)["webhooks"][0]["clientConfig"]] == ["service"]
