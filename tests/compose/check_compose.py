"""The real docker-compose.yml and Dockerfile, on a private engine. Run by `make test-compose`."""

import json
import os
import shutil

import pytest
import yaml

from tests.compose.stand_ins import ROOT, build, run
from tests.support.waiting import until
from wakeline.localstack import binaries

pytestmark = pytest.mark.timeout(1500)


def test_the_stack_comes_up_scales_and_keeps_its_data(dockerd, tmp_path):
    project = shutil.copytree(ROOT, tmp_path / "project", ignore=shutil.ignore_patterns(".[!d]*"))
    services = yaml.safe_load((project / "docker-compose.yml").read_text())["services"]
    build(dockerd, [each["image"] for each in services.values()], tmp_path)
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **dockerd.environment}
    variables |= {
        "DOCKER_SOCKET": str(dockerd.socket),
        "DOCKER_GID": str(dockerd.socket.stat().st_gid),
    }
    variables["KUBECONFIG"] = str(project / ".compose/kubeconfig")

    def compose(*words):
        program = binaries.locate("docker-compose", "docker-compose")
        return run(program, *words, cwd=project, env=variables)

    def kubectl(*words):
        return run(*dockerd.inside(binaries.fetched("kubectl"), *words), cwd=project, env=variables)

    def holders():
        query = "SELECT count(*) FROM wakeline_leases GROUP BY holder ORDER BY 1"
        psql = ["psql", "-h", "/tmp", "-U", "wakeline", "-At", "-c", query]
        return compose("exec", "-T", "postgres", *psql).split()

    def run_the_example():
        kubectl("apply", "-f", "examples/vm.yaml")
        kubectl("wait", "--for=condition=Ready", "vm/test-vm", "--timeout=90s")
        return kubectl("get", "vm/test-vm", "-o", "jsonpath={.status.server.id}")

    compose("up", "--detach", "--wait")
    server = run_the_example()
    compose("up", "--detach", "--wait", "--scale", "reconciler=4")
    until(lambda: holders() == ["8"] * 4)
    inside = ["exec", "-T", "reconciler", "sh", "-c"]
    until(lambda: "works" in compose(*inside, ". /secrets/env && wakeline status || true"))
    assert "All is well" in compose(*inside, ". /secrets/env && wakeline doctor --role worker")
    assert compose("exec", "-T", "reconciler", "id", "-u") == "65532\n"
    published = [port for each in dockerd.client.containers() for port in each["Ports"]]
    assert [port["IP"] for port in published if "PublicPort" in port] == ["127.0.0.1"]
    password = compose("exec", "-T", "postgres", "cat", "/secrets/password")
    inspected = [dockerd.client.inspect_container(each) for each in dockerd.client.containers()]
    assert password not in compose("logs") + json.dumps(inspected)

    compose("down")
    compose("up", "--detach", "--wait")
    assert run_the_example() == server
    kubectl("delete", "vm/test-vm")

    both = ["-f", "docker-compose.yml", "-f", "deploy/compose/docker-socket.yml"]
    compose(*both, "up", "--detach", "--wait")
    assert [run_the_example()] == [each["Id"] for each in dockerd.containers("wakeline")]
    kubectl("delete", "vm/test-vm")
    assert dockerd.containers("wakeline") == []
    compose("down", "--volumes")
