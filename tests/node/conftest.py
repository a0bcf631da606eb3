"""One Node for all the tests, in a network namespace that they move into."""

import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.compose import stand_ins
from tests.compose.stand_ins import ROOT, run
from tests.conftest import available, running
from tests.node import new_project, node
from tests.node.node import HOST, PAUSE, Cluster, Node
from tests.support import namespaces
from tests.support.servers import Dockerd, Nats, Postgres, TlsDockerd
from tests.support.versions import nats_program
from tests.support.waiting import until
from wakeline.localstack import binaries

IMAGE, BUSYBOX = "wakeline:local", "busybox:local"


def build_images(folder):
    """Ours and a new project's, on a stand-in for their base image. The others are busybox."""
    with running(Dockerd, "discard") as engine:
        stand_ins.build_python(engine, folder, [nats_program()])
        project = shutil.copytree(ROOT, folder / "project", ignore=shutil.ignore_patterns(".[!d]*"))
        new_project.build_image(engine, project, IMAGE)
        new_project.build(engine, folder, project)
        for name in (PAUSE, BUSYBOX):
            engine.add_image(name)
        archive = folder / "images.tar"
        images = IMAGE, new_project.IMAGE, PAUSE, BUSYBOX
        run("docker", "save", "-o", archive, *images, env=engine.environment)
    return archive


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    with available():
        namespaces.require_root()
        image = node.fetch()
        binaries.fetched("kubectl"), binaries.locate("etcd")
        images = build_images(folder)
    namespaces.own_network()
    run("ip", "route", "add", "local", node.PODS, "dev", "lo")  # For ports that are forwarded.
    with ExitStack() as stack:

        def start(make, end="kill"):
            return stack.enter_context(running(make, end))

        cluster = start(lambda: Cluster(folder / "cluster"))
        start(lambda: Node(folder / "guest", cluster, image, images))
        world = SimpleNamespace(
            cluster=cluster,
            project=folder / "greeter",
            nats=start(lambda: Nats(folder / "nats")),
            postgres=start(Postgres, "discard"),
            engine=start(lambda: TlsDockerd([HOST]), "discard"),
        )
        path = f"/api/v1/nodes/{node.NAME}"
        found = until(lambda: cluster.kube.get(path), within=1200)
        cluster.kube.kubectl("wait", "--for=condition=Ready", f"node/{node.NAME}", "--timeout=10m")
        print(found["status"]["nodeInfo"])
        yield world


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (world := item.funcargs.get("world")):
        kube = world.cluster.kube
        for names in (pod["metadata"] for pod in kube.get("/api/v1/pods")["items"]):
            path = f"/api/v1/namespaces/{names['namespace']}/pods/{names['name']}/log?tailLines=40"
            report.sections.append((names["name"], kube.call("GET", path).text))
    return report
