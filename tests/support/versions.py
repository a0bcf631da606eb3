"""The versions of NATS and Docker that the tests run, beside those that are installed."""

import os

from wakeline.localstack import binaries
from wakeline.localstack.sources import Apt

OLDER_NATS = {"2.9": ("bookworm", "2.9.10"), "2.10": ("trixie", "2.10.27")}
NATS_VERSIONS = [*OLDER_NATS, "newest"]


def nats_program(version=None):
    """TEST_NATS chooses for every test that does not choose for itself."""
    version = version or os.environ.get("TEST_NATS") or "newest"
    if version == "newest":
        return binaries.fetched("nats-server")
    suite, release = OLDER_NATS[version]
    sources = [Apt(("nats-server",), suite), binaries.nats_release(release)]
    return binaries.cached("nats-server", f"nats-server-{version}", sources)


def newest_docker():
    """The folder of its programs. It runs with the system's own runc."""
    sources = [Apt(("docker.io", "containerd"), "sid")]
    return binaries.cached("dockerd", "docker-newest", sources).parent
