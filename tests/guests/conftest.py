"""Two libvirt hosts with Debian guests, in a network namespace that the tests move into."""

import subprocess
from contextlib import ExitStack, closing

import pytest

from tests.conftest import available, running
from tests.guests.debian_lab import DebianLab
from tests.guests.manual import HOST_PACKAGES
from tests.support import debian_guest, namespaces
from tests.support.hypervisors import Hypervisor, connect
from tests.support.image_server import ImageServer
from tests.support.servers import ControlPlane, Nats
from wakeline.localstack import binaries


@pytest.fixture(scope="session")
def host_image():
    """With what every Debian installation has, and a cloud image lacks."""
    with available():
        return debian_guest.image([*HOST_PACKAGES, "apparmor", "procps"])


@pytest.fixture(scope="session", autouse=True)
def image(tmp_path_factory, host_image):
    """All that needs a download is fetched first. After this, nothing leads out."""
    with available():
        file, unused = debian_guest.image(), tmp_path_factory.mktemp("unused")
        ControlPlane(unused), Nats(unused / "nats"), binaries.fetched("kubectl")
    namespaces.own_network()
    return file


@pytest.fixture
def lab(site, image):
    """The workers are on the host `a`, as on a user's first machine."""
    with ExitStack() as stack:
        a = stack.enter_context(
            running(lambda: Hypervisor("a", shares_our_network=True), "discard")
        )
        stack.callback(subprocess.run, ["ip", "link", "delete", "virbr0"], check=True)
        b = stack.enter_context(running(lambda: Hypervisor("b", pool="/var/guests"), "discard"))
        stack.callback(subprocess.run, ["ip", "link", "delete", connect(a, b)], check=True)
        mirror = stack.enter_context(closing(ImageServer(image)))
        yield DebianLab(site, {"a": a, "b": b}, mirror)
