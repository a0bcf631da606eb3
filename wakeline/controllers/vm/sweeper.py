"""Stopping and keeping the servers that no VM uses.

One is touched only when two sweeps, a grace period apart, both find it unused. A list of VMs can
come from a restored cluster, so only a server that has never run is removed.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from pydantic import ValidationError

from wakeline import ApiError, Context, Metadata, Poll, ReconcileError, describe
from wakeline.controllers.vm import copies
from wakeline.controllers.vm.hosts import Hosts
from wakeline.controllers.vm.model import KeptServer, VirtualMachine
from wakeline.controllers.vm.placement import destroy
from wakeline.controllers.vm.unclaimed import Found, Search, Unclaimed
from wakeline.drivers.protocol import HostUnreachable, Owner, Server

EVERY = 30

_UNCLAIMED = "unclaimed"
"""In the task's state, which `wakeline status` reads too."""
_REMEMBERED = 400
"""With the longest names, these fill the state."""
_SERVERS_A_SECOND = 40
"""A large fleet is swept less often, so that sweeping costs the same at any size."""


async def sweep(ctx: Context) -> Poll | None:
    cluster, hosts = await ctx.cluster_id(), ctx.service(Hosts)
    troubles: list[str] = []
    found, silent = await _census(ctx, cluster, troubles)
    search = Search(partial(_list_vms, ctx), partial(_get_vm, ctx), hosts.may_be_one_machine)
    unclaimed = await search.among(found)
    if unclaimed and await ctx.cluster_id() != cluster:
        return None  # The lists came from another cluster.
    entries = await _remember(ctx, unclaimed, silent)
    for each in (each for each in unclaimed if each.is_given_up and each.name in entries):
        with _noting(troubles, each.host):
            await _put_aside(ctx, each, entries)
    to_do = [each for each in unclaimed if each.server.state != "stopped" and not each.is_given_up]
    if len(to_do) > ctx.settings["max_orphans"]:
        raise ReconcileError(
            f"{len(to_do)} servers have no VM, which looks like a restored or emptied cluster, so "
            f"none is touched. To stop them, run the workers with --max-orphans {len(to_do)}",
            reason="TooManyOrphans",
        )
    grace, is_waiting = ctx.settings["orphan_grace"], False
    for each in (each for each in unclaimed if each.name in entries):
        with _noting(troubles, each.host):
            await _tell_its_namesake(ctx, each)
            if each.is_given_up:
                continue
            if entries[each.name]["waited"] >= grace:
                await _put_aside(ctx, each, entries)
            else:
                is_waiting = True
    if troubles:
        raise ReconcileError("; ".join(troubles[:3]), reason="SweepIncomplete")
    if is_waiting:
        return Poll(after=min(EVERY, grace))
    return Poll(after=EVERY if to_do else max(EVERY, len(found) // _SERVERS_A_SECOND))


def kept_in(state: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By their names. A server that runs may only be a suspect so far."""
    entries: dict[str, dict[str, Any]] = state.get(_UNCLAIMED, {})
    return entries


def waited(entry: dict[str, Any], now: float, grace: float) -> dict[str, Any]:
    """The entry, with the time since the last sweep counted towards its grace period.

    That sweep may have run by another worker's clock. So the time counts as no less than nothing,
    and as no more than if one sweep had been missed.
    """
    so_far = entry.get("waited", 0)
    if so_far >= grace:
        return entry
    elapsed = min(max(0, now - entry.get("seenAt", now)), 2 * EVERY)
    return entry | {"waited": so_far + elapsed, "seenAt": now}


async def _census(ctx: Context, cluster: str, troubles: list[str]) -> tuple[list[Found], set[str]]:
    """The servers, and the hosts that gave none."""
    found, silent = list[Found](), set(ctx.settings["hosts"])
    for host in ctx.settings["hosts"]:
        with _noting(troubles, host), suppress(HostUnreachable):
            servers = await ctx.service(Hosts).servers(host, ctx.installation, cluster)
            ours = (x for x in servers if ctx.settings["namespace"] in ("", x.owner.namespace))
            found += ((host, each) for each in sorted(ours, key=lambda each: each.id))
            silent.remove(host)
    return found, silent


async def _remember(
    ctx: Context, unclaimed: list[Unclaimed], silent: set[str]
) -> dict[str, dict[str, Any]]:
    before = kept_in(ctx.state)
    entries = {name: each for name, each in before.items() if each["host"] in silent}
    urgent_first = sorted(unclaimed, key=lambda each: each.server.state == "stopped")
    for each in urgent_first[: max(0, _REMEMBERED - len(entries))]:
        owner = each.server.owner
        entry = before.get(each.name, {})
        entries[each.name] = waited(entry, ctx.now().timestamp(), ctx.settings["orphan_grace"]) | {
            "host": each.host,
            "uid": owner.uid,
            "namespace": owner.namespace,
            "name": owner.name,
            "state": each.server.state,
            "why": each.why,
        }
    for name, entry in before.items():
        if entry.get("isAside") and name not in entries:
            await ctx.service(Hosts).set_kept(ctx.installation, entry["host"], entry["uid"], False)
    ctx.state.clear()
    if entries:
        ctx.state[_UNCLAIMED] = entries
    return entries


async def _put_aside(
    ctx: Context, unclaimed: Unclaimed, entries: dict[str, dict[str, Any]]
) -> None:
    hosts, host, owner = ctx.service(Hosts), unclaimed.host, unclaimed.server.owner
    entry, server = entries[unclaimed.name], unclaimed.server
    about = f"{unclaimed.name} of {owner.namespace}/{owner.name}"
    if copies.holds_no_data(server):
        latest = await _look_again(ctx, unclaimed)  # Stopping the others can take minutes.
        if latest and copies.holds_no_data(latest):
            ctx.log(f"{about} has never run, and {unclaimed.why}")
            await destroy(host, latest, ctx)
            del entries[unclaimed.name]
        return
    if copies.is_live(server):
        await hosts.stop(host, server)
        entry["state"] = "stopped"
        ctx.log(f"stopped {about}, and kept it: {unclaimed.why}")
    if ctx.settings["placing"] and not entry.get("isAside"):
        await hosts.set_kept(ctx.installation, host, owner.uid, True)
        entry["isAside"] = True


async def _tell_its_namesake(ctx: Context, unclaimed: Unclaimed) -> None:
    server = unclaimed.server
    if not unclaimed.has_namesake or copies.holds_no_data(server):
        return
    kept = KeptServer(host=unclaimed.host, id=server.id, uid=server.owner.uid)
    vm = await _get_vm(ctx, server.owner)
    if vm is None or kept in (known := vm.status.kept_servers or []):
        return
    # Since the census, its own VM may have been deleted with it, and this one made.
    if await _look_again(ctx, unclaimed):
        await ctx.patch_status(vm, {"keptServers": [x.to_document() for x in (*known, kept)]})


async def _look_again(ctx: Context, unclaimed: Unclaimed) -> Server | None:
    """The server as it is now, unless it has gone since the census."""
    latest = await ctx.service(Hosts).find(unclaimed.host, unclaimed.server.owner)
    return latest if latest and latest.id == unclaimed.server.id else None


async def _list_vms(ctx: Context, namespace: str) -> list[Metadata] | None:
    try:
        return await ctx.list_metadata(VirtualMachine, namespace=namespace)
    except ApiError as error:
        if error.status != 403:
            raise
        return None


async def _get_vm(ctx: Context, owner: Owner) -> VirtualMachine | None:
    with suppress(ValidationError):
        return await ctx.get(VirtualMachine, owner.name, namespace=owner.namespace)
    return None


@contextmanager
def _noting(troubles: list[str], host: str) -> Iterator[None]:
    """One host's or one server's trouble must not keep the others' orphans running."""
    try:
        yield
    except Exception as error:
        troubles.append(f"{host}: {describe(error)}")
