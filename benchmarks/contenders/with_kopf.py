"""The same work in kopf. TUNED=1 turns off what kopf does beyond it, and widens its pool."""

import os
from typing import Any

import aiohttp
import kopf

from benchmarks.contenders import status

VMS = ("cloudnative.tw", "v1alpha1", "virtualmachines")


@kopf.on.startup()
async def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
    settings.persistence.finalizer = "finalizer.cloudnative.tw"
    if os.environ.get("TUNED"):
        settings.posting.enabled = False
        settings.persistence.progress_storage = kopf.StatusProgressStorage()
        settings.persistence.diffbase_storage = kopf.StatusDiffBaseStorage()


@kopf.on.login()
async def log_in(**arguments: Any) -> Any:
    found = kopf.login_with_kubeconfig(**arguments)
    if not os.environ.get("TUNED"):
        return found
    connector = aiohttp.TCPConnector(limit=35, ssl=found.as_ssl_context())
    session = aiohttp.ClientSession(connector=connector, headers=found.as_http_headers())
    return kopf.AiohttpSession(server=found.server, aiohttp_session=session)


@kopf.on.create(*VMS)
async def create(patch: kopf.Patch, **_: Any) -> None:
    patch.status.update(status.active())


@kopf.on.delete(*VMS)
async def delete(**_: Any) -> None:
    """Its presence makes kopf add the finalizer."""
