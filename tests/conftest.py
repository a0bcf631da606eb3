"""Real servers. Most tests share one of each; a test that breaks a server takes its own.

Pytest's processes share one NATS and one Postgres. Each has a control plane to itself, since many
tests change a CRD, compact etcd, or watch every namespace.
"""

import gc
import os
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tests.support.disks import Disk
from tests.support.hypervisors import Hypervisor, connect
from tests.support.image_server import ImageServer
from tests.support.libvirtd import Libvirtd
from tests.support.proxies import HttpProxy, TcpProxy
from tests.support.servers import ControlPlane, Dockerd, Nats, Podman, Postgres
from tests.support.sharing import shared
from tests.support.site import Site
from tests.support.versions import NATS_VERSIONS, OLDER_NATS, newest_docker
from wakeline.errors import SetupError
from wakeline.testing.stack import Stack

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# Inherited by the API servers, which it spares a third of the CPU that their start takes.
os.environ.setdefault("GOGC", "400")
os.environ.setdefault("GOMAXPROCS", "1")
# A simulation makes many short-lived objects, and each full collection scans all that is imported.
gc.set_threshold(50_000)


@contextmanager
def available():
    try:
        yield
    except SetupError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


@contextmanager
def running(make, end="kill"):
    with available():
        server = make()
    try:
        server.start()
        yield server
    finally:
        getattr(server, end)()


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with running(lambda: ControlPlane(tmp_path_factory.mktemp("plane"))) as plane:
        plane.install()
        yield plane


@pytest.fixture(scope="session")
def for_all(tmp_path_factory):
    """As `running`, but once for all of pytest's processes."""
    own = tmp_path_factory.getbasetemp()
    folder = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    return lambda name, *how: shared(folder, name, lambda: running(*how))


@pytest.fixture(scope="session")
def nats_server(tmp_path_factory, for_all):
    folder = tmp_path_factory.mktemp("nats")
    # Each test's streams reserve room that they never use, and all of it would exceed a small disk.
    roomy = {"jetstream": {"store_dir": str(folder / "data"), "max_file_store": 2**45}}
    with for_all("nats", lambda: Nats(folder, roomy)) as server:
        yield server


@pytest.fixture(scope="session", params=NATS_VERSIONS)
def nats_version(request):
    return request.param


@pytest.fixture(scope="session")
def each_nats(tmp_path_factory, nats_version):
    """A test that takes this runs once on each version."""
    with running(lambda: Nats(tmp_path_factory.mktemp("nats"), version=nats_version)) as server:
        yield server


@pytest.fixture(scope="session")
def postgres(for_all):
    with for_all("postgres", Postgres, "discard") as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    from tests.support.s3 import S3

    with running(lambda: S3(tmp_path_factory.mktemp("s3"))) as server:
        yield server


@pytest.fixture(scope="session")
def dockerd():
    with running(Dockerd, "discard") as server:
        yield server


@pytest.fixture(scope="session", params=["docker-installed", "docker-newest", "podman"])
def each_engine(request):
    if request.param == "docker-installed":
        yield request.getfixturevalue("dockerd")
        return
    make = Podman if request.param == "podman" else lambda: Dockerd(newest_docker())
    with running(make, "discard") as server:
        yield server


@pytest.fixture(scope="session")
def libvirtd():
    with running(Libvirtd, "discard") as server:
        yield server


@pytest.fixture(scope="session")
def hypervisors():
    """Two, between which guests can migrate."""
    with (
        running(lambda: Hypervisor("a"), "discard") as a,
        running(lambda: Hypervisor("b", pool="/var/guests"), "discard") as b,
    ):
        connect(a, b)
        yield {"a": a, "b": b}


@pytest.fixture
def mirror(tmp_path):
    """It serves an image that no host has."""
    (file := tmp_path / "small.img").write_bytes(b"fetched" + os.urandom(8 * 2**20 - 7))
    with closing(ImageServer(file)) as server:
        yield server


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def small_disk(cleanup):
    def small_disk(folder, megabytes):
        with available():
            disk = Disk(folder, megabytes)
        cleanup.callback(disk.unmount)
        return disk

    return small_disk


@pytest.fixture
def own(cleanup):
    """Start a server for this test alone."""
    return lambda make, end="kill": cleanup.enter_context(running(make, end))


@pytest.fixture
def new_site(tmp_path, cleanup, request):
    def new_site(plane=None, nats_url=None, folder=tmp_path):
        folder.mkdir(exist_ok=True)
        plane = plane or request.getfixturevalue("plane")
        nats_url = nats_url or request.getfixturevalue("nats_server").url
        site = Site(folder, plane, nats_url, program=None)
        cleanup.callback(site.check_logs)
        cleanup.callback(site.close)
        request.node.site = site
        return site

    return new_site


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture(params=["sqlite", "postgres"])
def shared_site(request, site):
    if request.param == "postgres":
        site.store_url = request.getfixturevalue("postgres").new_database()
    return site


@pytest.fixture
def postgres_site(site, postgres):
    site.store_url = postgres.new_database()
    return site


@pytest.fixture
def stack(plane, nats_server, tmp_path):
    """As `wakeline_stack`, on the servers that the other tests share."""
    with closing(Stack(SimpleNamespace(api=plane.api, nats=nats_server), tmp_path)) as stack:
        yield stack


@pytest.fixture
def site_on_each_nats(new_site, each_nats):
    return new_site(nats_url=each_nats.url)


@pytest.fixture
def bare_site(new_site, own, tmp_path):
    """On a cluster of its own, with no CRD yet."""
    return new_site(plane=own(lambda: ControlPlane(tmp_path / "plane")))


@pytest.fixture
def lone_site(bare_site):
    bare_site.plane.install()
    return bare_site


@pytest.fixture
def docker_site(site, dockerd):
    site.environment = {"WAKELINE_VM_DRIVER": "docker", **dockerd.environment}
    yield site
    site.close()
    for container in dockerd.containers(site.name):
        dockerd.client.remove_container(container, force=True)


@pytest.fixture
def http_proxy(cleanup):
    def http_proxy(**target):
        cleanup.callback((proxy := HttpProxy(**target)).close)
        return proxy

    return http_proxy


@pytest.fixture
def tcp_proxy(cleanup):
    def tcp_proxy(port, **options):
        cleanup.callback((proxy := TcpProxy(port, **options)).close)
        return proxy

    return tcp_proxy


@pytest.fixture
def proxy(http_proxy, plane):
    return http_proxy(api=plane.api)


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects by the marks.
def pytest_collection_modifyitems(items):
    """Each run has tests/log/ on every NATS, and the system tests on the newest."""
    for item in items:
        chosen = item.callspec.params if hasattr(item, "callspec") else {}
        if chosen.get("nats_version") in OLDER_NATS and item.path.parent.name == "system":
            item.add_marker(pytest.mark.thorough)


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and hasattr(item, "site"):
        report.sections += [(each.name, each.output[-6000:]) for each in item.site.processes]
    return report
