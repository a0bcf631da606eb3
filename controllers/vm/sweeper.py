"""Removing servers whose VM is gone, or is on another host.

Servers are listed before VMs, so that a server made in between cannot look like an orphan. One
is removed only when two whole lists of VMs, a grace period apart, both lack its owner.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import ValidationError

from wakeline import ApiError, Context, Poll, ReconcileError, describe
from wakeline.controller import is_paused
from wakeline.controllers.vm.hosts import Hosts
from wakeline.controllers.vm.model import VirtualMachine
from wakeline.controllers.vm.placement import destroy
from wakeline.drivers.protocol import HostUnreachable, Server

EVERY = 30

_REMEMBERED = 2000
_SERVERS_A_SECOND = 40
"""A large fleet is swept less often, so that sweeping costs the same at any size."""

Found = tuple[str, Server]
"""A server and its host."""


async def sweep(ctx: Context) -> Poll | None:
    cluster, found = await ctx.cluster_id(), list[Found]()
    troubles: list[str] = []
    for host in ctx.settings["hosts"]:
        with _noting(troubles, host), suppress(HostUnreachable):
            servers = await ctx.service(Hosts).servers(host, ctx.installation, cluster)
            ours = (
                each for each in servers if ctx.settings["namespace"] in ("", each.owner.namespace)
            )
            found += ((host, each) for each in sorted(ours, key=lambda each: each.id))
    orphans = await _without_owner(found, ctx)
    unowned = {server.owner for _, server in orphans}
    orphans += await _second_copies([each for each in found if each[1].owner not in unowned], ctx)
    if orphans and await ctx.cluster_id() != cluster:
        return None  # The lists came from another cluster.
    now, suspects = ctx.now().timestamp(), dict(ctx.state)
    ctx.state.clear()
    ctx.state.update({s.id: suspects.get(s.id, now) for _, s in orphans[:_REMEMBERED]})
    if len(orphans) > ctx.settings["max_orphans"]:
        raise ReconcileError(
            f"{len(orphans)} servers have no VM, which looks like a restored or emptied cluster, "
            f"so none is removed. To confirm, run the workers with --max-orphans {len(orphans)}",
            reason="TooManyOrphans",
        )
    for host, server in orphans:
        if now - suspects.get(server.id, now) >= ctx.settings["orphan_grace"]:
            ctx.log(f"{server.owner.namespace}/{server.owner.name} has no claim to its server")
            with _noting(troubles, host):
                await destroy(host, server, ctx)
                ctx.state.pop(server.id, None)
    if troubles:
        raise ReconcileError("; ".join(troubles[:3]), reason="SweepIncomplete")
    return None if orphans else Poll(after=max(EVERY, len(found) // _SERVERS_A_SECOND))


@contextmanager
def _noting(troubles: list[str], host: str) -> Iterator[None]:
    """One host's or one server's trouble must not keep the others' orphans alive."""
    try:
        yield
    except Exception as error:
        troubles.append(f"{host}: {describe(error)}")


async def _without_owner(found: list[Found], ctx: Context) -> list[Found]:
    """By namespace, so that a worker needs no rights beyond those where it has servers."""
    by_namespace: dict[str, list[Found]] = {}
    for each in found:
        by_namespace.setdefault(each[1].owner.namespace, []).append(each)
    orphans = []
    for namespace, candidates in by_namespace.items():
        try:
            vms = await ctx.list_metadata(VirtualMachine, namespace=namespace)
        except ApiError as error:
            if error.status != 403:
                raise
            continue  # Not ours to see, so unknown.
        owners = {vm.uid for vm in vms}
        orphans += [each for each in candidates if each[1].owner.uid not in owners]
    return orphans


async def _second_copies(found: list[Found], ctx: Context) -> list[Found]:
    """Only beside the VM's own server: two names for one host must not cost it that."""
    by_uid: dict[str, list[Found]] = {}
    for each in found:
        by_uid.setdefault(each[1].owner.uid, []).append(each)
    extra = []
    for host, server in found:
        owner, copies = server.owner, by_uid[server.owner.uid]
        if len(copies) == 1:
            continue
        vm = None
        with suppress(ValidationError):
            vm = await ctx.get(VirtualMachine, owner.name, namespace=owner.namespace)
        # A migration's two ends are its VM's own affair, until that has cleared up after it.
        if vm is None or is_paused(vm) or vm.status.migration or vm.status.leftovers_on:
            continue
        own = [s for h, s in copies if h == vm.status.host and s.owner == owner]
        if own and not any(_may_be_one(server, each) for each in own):
            extra.append((host, server))
    return extra


def _may_be_one(server: Server, own: Server) -> bool:
    """What is prepared for a migration has the guest's id, and no revision."""
    return server.id == own.id and not (own.revision and not server.revision)
