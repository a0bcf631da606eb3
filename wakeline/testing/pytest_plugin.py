"""The pytest plugin. Pytest loads it in every run, so it imports nothing until it is used."""

import os
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from wakeline.testing.stack import Servers, Stack


@pytest.fixture(scope="session")
def wakeline_servers(tmp_path_factory: pytest.TempPathFactory) -> "Iterator[Servers]":
    """A real etcd, kube-apiserver, controller manager and NATS on loopback, for all tests."""
    from wakeline.errors import SetupError
    from wakeline.testing.stack import Servers

    try:
        servers = Servers(tmp_path_factory.mktemp("wakeline"))
    except SetupError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
    with closing(servers):
        servers.start()
        yield servers


@pytest.fixture
def wakeline_stack(
    wakeline_servers: "Servers", tmp_path_factory: pytest.TempPathFactory
) -> "Iterator[Stack]":
    """A namespace and an installation of this test's own, on those servers."""
    from wakeline.testing.stack import Stack

    with closing(Stack(wakeline_servers, tmp_path_factory.mktemp("stack"))) as stack:
        yield stack
