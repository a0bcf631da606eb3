"""`deploy/` and `manifests --deploy` in Pods, on a real kubelet. Run by `make test-node`."""

import itertools
import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.compose.stand_ins import ROOT
from tests.node import new_project
from tests.node.conftest import BUSYBOX, IMAGE
from tests.node.node import DISK, HOST, OPEN_DISK
from tests.support.manual import blocks, text_of
from tests.support.site import WAKELINE, Objects
from tests.support.waiting import until
from wakeline.localstack import binaries
from wakeline.localstack.child import Child

pytestmark = pytest.mark.timeout(3600)

PATIENCE = 900
STEPS = blocks(text_of("how-to/deploy-the-vm-controller"))[0]
DEPLOYMENTS = ("deploy/wakeline-watcher", "deploy/wakeline-reconciler")


def from_a_pod(url):
    return url.replace("127.0.0.1", HOST)


def pods(kube, namespace):
    return kube.get(f"/api/v1/namespaces/{namespace}/pods")["items"]


def rolled_out(kube, namespace):
    """Whether the new Pods are ready and the old ones gone. None may have been restarted."""
    current = pods(kube, namespace)
    for pod in current:
        for container in pod["status"].get("containerStatuses", ()):
            assert not container["restartCount"], kube.kubectl(
                "-n", namespace, "get", "events", "--field-selector=type=Warning"
            )
    for each in json.loads(kube.kubectl("-n", namespace, "get", "deploy", "-ojson"))["items"]:
        status, wanted = each["status"], each["spec"]["replicas"]
        counts = {status.get(name) for name in ("replicas", "updatedReplicas", "readyReplicas")}
        if counts != {wanted} or status["observedGeneration"] != each["metadata"]["generation"]:
            return False
    return not any("deletionTimestamp" in pod["metadata"] for pod in current)


def offer_volume(kube, name, path):
    here = {"key": "kubernetes.io/hostname", "operator": "Exists"}
    volume = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": path},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    kube.create("/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": volume})


def is_served(vms):
    return all(
        (vm["status"]["phase"], vm["status"].get("observedGeneration"))
        == ("Active", vm["metadata"]["generation"])
        for vm in vms.all()
    )


def test_deploy_runs_vms_and_a_rolling_update_loses_nothing(world):
    kube, engine = world.cluster.kube, world.engine
    ours = {
        "nats://user:password@nats:4222": from_a_pod(world.nats.url),
        "postgresql://user:password@postgres/wakeline": from_a_pod(world.postgres.new_database()),
        "tcp://engine:2376": from_a_pod(engine.tls_url),
        "-k deploy": f"-k {ROOT / 'deploy'}",
    }
    steps = STEPS
    for example, real in ours.items():
        steps = steps.replace(example, real)
    kube.shell(steps, engine.cert_path).check_returncode()
    until(lambda: rolled_out(kube, "wakeline"), PATIENCE)

    size = {"resource": {"cpu": 1, "memory": "64Mi"}}
    vms = Objects(kube, "cloudnative.tw/v1alpha1", "VirtualMachine", "default", size)
    for number in range(5):
        vms.create(f"vm-{number}")
    until(lambda: is_served(vms), PATIENCE)
    servers = {vm["status"]["server"]["id"] for vm in vms.all()}
    assert servers == {each["Id"] for each in engine.containers("wakeline")}

    old, steps = {pod["metadata"]["name"] for pod in pods(kube, "wakeline")}, itertools.count(1)

    def edit_until_rolled_out():
        step = next(steps)
        vms.edit(f"vm-{step % 5}", resource={"memory": f"{64 + step}Mi"})
        if step % 10 == 0:
            vms.create(f"meanwhile-{step}")
        until(lambda: is_served(vms), PATIENCE)
        return rolled_out(kube, "wakeline")

    kube.kubectl("-n", "wakeline", "rollout", "restart", *DEPLOYMENTS)
    until(edit_until_rolled_out, 2 * PATIENCE)
    assert not old & {pod["metadata"]["name"] for pod in pods(kube, "wakeline")}
    containers = {each["Id"] for each in engine.containers("wakeline")}
    assert servers <= containers == {vm["status"]["server"]["id"] for vm in vms.all()}
    for vm in vms.all():
        limit = engine.client.inspect_container(vm["status"]["server"]["id"])["HostConfig"][
            "Memory"
        ]
        assert f"{limit // 2**20}Mi" == vm["spec"]["resource"]["memory"]

    inside = ["-n", "wakeline", "exec", DEPLOYMENTS[1], "--", "wakeline"]
    assert "All is well" in kube.kubectl(*inside, "doctor", "--role=worker")
    for pod in pods(kube, "wakeline"):
        output = kube.kubectl("-n", "wakeline", "logs", pod["metadata"]["name"])
        print(pod["metadata"]["name"], *re.findall(r".*WARNING.*", output), sep="\n")
        assert "Traceback" not in output and world.nats.password not in output
    kube.kubectl("delete", "vm", "--all", "--timeout=10m")
    assert engine.containers("wakeline") == []
    kube.kubectl("delete", "namespace", "wakeline", "--timeout=10m")


def test_an_operator_of_one_pod_runs_the_command_of_an_at(world):
    kube = world.cluster.kube
    offer_volume(kube, "disk", DISK)
    command = [*WAKELINE, "manifests", "--controller=at", "--deploy", f"--image={IMAGE}"]
    command.append("--fs-group=65532")
    kube.kubectl("apply", "--server-side", "-f-", input=subprocess.check_output(command, text=True))
    until(lambda: rolled_out(kube, "at-system"), PATIENCE)

    ats = Objects(
        kube, "cnat.programming-kubernetes.info/v1alpha1", "At", "default", {"image": BUSYBOX}
    )
    soon = (datetime.now(UTC) + timedelta(seconds=10)).isoformat()
    ats.create("good", schedule=soon, command="sh -c 'echo \"$(echo YAY)\"'")
    ats.create("bad", schedule=soon, command="sh -c 'exit 3'")
    kube.kubectl("-n", "at-system", "rollout", "restart", "deploy/at")
    until(lambda: all(at["status"]["phase"] == "DONE" for at in ats.all()), PATIENCE)
    assert ats.status("good")["result"] == "Succeeded"
    assert kube.kubectl("logs", "good-pod") == "YAY\n"
    assert ats.status("bad")["message"] == "the command exited with code 3"
    until(lambda: rolled_out(kube, "at-system"), PATIENCE)
    history = ["exec", "deploy/at", "--", "wakeline", "history", "at/default/good"]
    assert "created, uid" in kube.kubectl("-n", "at-system", *history)

    until(lambda: rolled_out(kube, "at-system"), PATIENCE)
    ats.create("later", schedule=soon, command="sh -c true")
    until(lambda: ats.status("later").get("result") == "Succeeded", PATIENCE)
    assert "at" in kube.kubectl("-n", "at-system", "exec", "deploy/at", "--", "wakeline", "status")
    kube.kubectl("delete", "namespace", "at-system", "--timeout=10m")


def test_a_new_project_deploys_as_its_readme_says_and_its_webhook_is_called(world, cleanup):
    kube, project, home = world.cluster.kube, world.project, "greeter-system"
    offer_volume(kube, "open-disk", OPEN_DISK)
    build, *steps = blocks((project / "README.md").read_text())[-1].splitlines()
    assert build.startswith("docker build")  # The Node has that image already.
    given = [f"PATH={Path(sys.executable).parent}:$PATH", f"IMAGE={new_project.IMAGE}"]
    done = kube.shell("\n".join([*given, *steps]), project)
    assert done.returncode == 0, done.stderr
    until(lambda: pods(kube, home) and rolled_out(kube, home), PATIENCE)

    # The API server dials the Service's endpoint, to which QEMU's user network has no route.
    [pod] = pods(kube, home)
    forward = [binaries.fetched("kubectl"), f"--kubeconfig={kube.api.kubeconfig}", "-n", home]
    forward += ["port-forward", f"--address={pod['status']['podIP']}", "deploy/greeter", "9443"]
    route = Child("port-forward", forward, project / "forward.log")
    cleanup.callback(route.kill)
    route.launch()

    [hooks] = kube.get("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations")[
        "items"
    ]
    assert {each["clientConfig"]["service"]["namespace"] for each in hooks["webhooks"]} == {home}
    sample = (project / "sample.yaml").read_text()

    def refusal(message):
        return kube.kubectl("apply", "-f-", input=sample.replace("Hello", message), check=False)

    until(lambda: "please do not shout" in refusal("HELLO"), PATIENCE)
    kube.kubectl("apply", "-f", project / "sample.yaml")
    until(lambda: kube.get("/apis/apps/v1/namespaces/default/deployments/sample"), PATIENCE)
    output = kube.kubectl("-n", home, "logs", "deploy/greeter")
    assert "Traceback" not in output and rolled_out(kube, home), output
    kube.kubectl("delete", "-f", project / "sample.yaml", "--timeout=10m")
    kube.kubectl("delete", "-f", project / "install.yaml", "--timeout=10m")
