"""A DnsRecord holds an A record at the DNS provider, unless another one holds it already."""

import re
from ipaddress import IPv4Address

from wakeline import Context, Controller, Model, Poll, ReconcileError, Resource, Status, query

SAMPLES = [
    {
        "apiVersion": "dns.example.com/v1",
        "kind": "DnsRecord",
        "metadata": {"name": "www"},
        "spec": {"host": "www.example.com", "address": "192.0.2.10"},
    },
    {
        "apiVersion": "dns.example.com/v1",
        "kind": "DnsRecord",
        "metadata": {"name": "mail"},
        "spec": {"host": "mail.example.com", "address": "192.0.2.25"},
    },
]


class DnsRecordSpec(Model):
    host: str
    address: str


class DnsRecord(Resource, group="dns.example.com", version="v1"):
    spec: DnsRecordSpec
    status: Status


class Zone:
    """The provider's API, which keeps an owner with each record."""

    @query
    async def held_by(self, owner: str) -> dict[str, str]:
        """The address of each host that this owner holds."""

    async def claim(self, host: str, address: str, owner: str) -> bool:
        """Set the record in one step, or return False if it has another owner."""

    async def release(self, host: str, owner: str) -> None:
        """Remove the record if it has this owner."""


class FakeZone:
    def __init__(self) -> None:
        self.records: dict[str, tuple[str, str]] = {}

    async def held_by(self, owner: str) -> dict[str, str]:
        return {host: address for host, (by, address) in self.records.items() if by == owner}

    async def claim(self, host: str, address: str, owner: str) -> bool:
        if host in self.records and self.records[host][0] != owner:
            return False
        self.records[host] = (owner, address)
        return True

    async def release(self, host: str, owner: str) -> None:
        if host in self.records and self.records[host][0] == owner:
            del self.records[host]

    def inventory(self) -> list[str]:
        return sorted(f"{host} A {address}" for host, (_, address) in self.records.items())


def owner_of(record: DnsRecord) -> str:
    return f"{record.metadata.namespace}/{record.metadata.name}"


async def publish(record: DnsRecord, ctx: Context) -> Poll:
    host = record.spec.host.lower().removesuffix(".")
    if len(host) > 253 or not re.fullmatch(r"[-a-z0-9]{1,63}(\.[-a-z0-9]{1,63})*", host):
        raise ReconcileError("spec.host is not a host name", reason="InvalidHost")
    try:
        address = str(IPv4Address(record.spec.address))
    except ValueError:
        raise ReconcileError("spec.address is not IPv4", reason="InvalidAddress") from None

    zone, owner = ctx.service(Zone), owner_of(record)
    held = await zone.held_by(owner)
    for former in sorted(held.keys() - {host}):
        await zone.release(former, owner)
    if held.get(host) != address and not await zone.claim(host, address, owner):
        ctx.set_condition("Ready", False, "HostTaken", f"{host} belongs to someone else")
        return Poll(after=30)
    ctx.set_condition("Ready", True, "Published", f"{host} points to {address}")
    return Poll(after=300)


async def withdraw(record: DnsRecord, ctx: Context) -> None:
    zone, owner = ctx.service(Zone), owner_of(record)
    for host in sorted(await zone.held_by(owner)):
        await zone.release(host, owner)


def make() -> Controller:
    records = Controller(DnsRecord, services={Zone: Zone()}, fakes={Zone: FakeZone})
    records.reconcile(publish)
    records.finalize(withdraw)
    return records
