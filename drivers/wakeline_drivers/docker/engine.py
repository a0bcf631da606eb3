"""Calls to a Docker engine: each on a thread, with a deadline, and with errors in our terms."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

import docker
import requests
import urllib3
from docker.constants import MINIMUM_DOCKER_API_VERSION
from docker.errors import APIError, DockerException

from wakeline import ReconcileError
from wakeline._internal.support import tasks
from wakeline.drivers.protocol import HostUnreachable

T = TypeVar("T")

TIMEOUT = 20


class Refused(ReconcileError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, reason="DockerError")
        self.status = status


class Engine:
    def __init__(self, environment: Mapping[str, str], timeout: int) -> None:
        self._environment = dict(environment)
        self._timeout = timeout
        # The SDK's client is not safe to share between threads, so each call borrows one.
        self._idle: SimpleQueue[docker.APIClient] = SimpleQueue()

    async def call(self, work: Callable[[docker.APIClient], T]) -> T:
        return await tasks.in_thread(lambda: self._call(work))

    def _call(self, work: Callable[[docker.APIClient], T]) -> T:
        try:
            client = self._borrow()
            try:
                return work(client)
            finally:
                self._idle.put(client)
        except APIError as error:
            raise Refused(str(error.explanation), error.status_code or 500) from None
        except (requests.RequestException, urllib3.exceptions.HTTPError, OSError) as error:
            raise _unreachable(error) from None
        except DockerException as error:
            raise Refused(str(error), 400) from None

    def _borrow(self) -> docker.APIClient:
        with suppress(Empty):
            return self._idle.get_nowait()
        try:
            # Left to ask for the version itself, the SDK would do so before `trust_env` is off.
            with self._new_client(MINIMUM_DOCKER_API_VERSION) as first:
                version = first.version(api_version=False)["ApiVersion"]
            return self._new_client(version)
        except (DockerException, KeyError) as error:
            raise _unreachable(error) from None

    def _new_client(self, version: str) -> docker.APIClient:
        client = docker.from_env(
            environment=self._environment, timeout=self._timeout, version=version
        ).api
        # Otherwise REQUESTS_CA_BUNDLE replaces the engine's authority, and each request searches
        # the environment for proxies, at more than its own cost.
        client.trust_env = False
        return client


def _unreachable(error: Exception) -> HostUnreachable:
    """Not in the error's words: this reaches a tenant's status, and those can hold an address."""
    text = str(error).lower()
    # First, since a key that the worker may not read is also "permission denied".
    if any(word in text for word in ("certificate", "tls", "ssl", "an https server")):
        return HostUnreachable(
            "TLS to the Docker engine failed: check the files in DOCKER_CERT_PATH or cert_path"
        )
    if "permission denied" in text:
        return HostUnreachable("the worker may not use the Docker socket: add it to its group")
    return HostUnreachable("the Docker engine does not answer: start it, or check DOCKER_HOST")
