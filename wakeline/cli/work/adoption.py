"""`wakeline adopt`: taking over the containers that controller101 made."""

import asyncio
from collections import Counter
from contextlib import aclosing

import click

from wakeline._internal.objects.documents import Json
from wakeline._internal.support.terminal import echo
from wakeline.controllers.vm import VirtualMachine
from wakeline.drivers.protocol import Owner
from wakeline.errors import ReconcileError
from wakeline.kube.cluster import Cluster
from wakeline.kube.clusters import Contexts
from wakeline.runtime.options import ClusterOptions
from wakeline_drivers.docker import DockerDriver


def adopt(where: ClusterOptions, installation: str, namespace: str, *, dry_run: bool) -> bool:
    """Returns whether every container that a VM names is ours, or would be."""

    async def adopt_all() -> bool:
        async with aclosing(Contexts(where.kubeconfig, where.contexts)) as clusters:
            return all(
                [await _adopt_in(c, installation, namespace, dry_run) for c in clusters.homes]
            )

    return asyncio.run(adopt_all())


async def _adopt_in(cluster: Cluster, installation: str, namespace: str, dry_run: bool) -> bool:
    driver, identity, all_well = DockerDriver(), await cluster.identity(), True
    vms = await cluster.list_objects(VirtualMachine.__kind__.path, namespace, "")
    theirs = [vm for vm in vms if _server_id(vm) and "host" not in vm["status"]]
    claims = Counter(map(_server_id, theirs))
    for vm in theirs:
        names, id = vm["metadata"], _server_id(vm)
        owner = Owner(installation, identity, names["namespace"], names["name"], names["uid"])
        try:
            if await driver.find(owner):
                verdict = "adopted already"
            elif claims[id] > 1:
                raise ReconcileError("several VMs name its container: delete those that are wrong")
            else:
                await driver.adopt(owner, id, dry_run=dry_run)
                verdict = f"{'would adopt' if dry_run else 'adopted'} {id[:12]}"
        except ReconcileError as error:
            verdict, all_well = f"not adopted: {error}", False
        echo(f"{owner.namespace}/{owner.name}: {verdict}")
    if not theirs:
        click.echo("no VM has a container of controller101's")
    return all_well


def _server_id(vm: Json) -> str:
    return str(((vm.get("status") or {}).get("server") or {}).get("id") or "")
