"""The VM that a new stack starts with."""

import asyncio
from contextlib import aclosing, suppress
from pathlib import Path

from wakeline.errors import ApiError, Conflict
from wakeline.kube import config
from wakeline.kube.cluster import Cluster

NAME = "test-vm"
MANIFEST = {
    "apiVersion": "cloudnative.tw/v1alpha1",
    "kind": "VirtualMachine",
    "metadata": {"name": NAME},
    "spec": {"resource": {"cpu": 2, "memory": "4G"}},
}

_VMS = "cloudnative.tw/v1alpha1/virtualmachines"


def create(kubeconfig: Path) -> None:
    async def create() -> None:
        async with aclosing(Cluster(config.find(str(kubeconfig)))) as cluster:
            with suppress(Conflict):
                await cluster.create(_VMS, "default", MANIFEST)

    asyncio.run(create())


def phase(kubeconfig: Path) -> tuple[str, str]:
    """Its phase and the reason for it."""

    async def read() -> tuple[str, str]:
        async with aclosing(Cluster(config.find(str(kubeconfig)))) as cluster:
            try:
                vm = await cluster.get(_VMS, "default", NAME)
            except ApiError as error:
                return "Unknown", str(error)
        return (vm["status"]["phase"], vm["status"].get("reason", "")) if vm else ("gone", "")

    return asyncio.run(read())
