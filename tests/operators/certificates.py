"""A Certificate is issued by an authority, kept in a Secret, and renewed before it expires."""

import re
from datetime import datetime, timedelta

from pydantic import AwareDatetime, Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    ReconcileError,
    Requeue,
    Resource,
    Sensitive,
    Status,
    query,
)
from wakeline.kinds import Secret

SAMPLES = [
    {
        "apiVersion": "pki.example.com/v1",
        "kind": "Certificate",
        "metadata": {"name": "www"},
        "spec": {"hosts": ["www.example.com"], "lifetimeHours": 24},
    }
]


class CertificateSpec(Model):
    hosts: list[str]
    lifetime_hours: int = Field(default=720, ge=1, le=8760)


class CertificateStatus(Status):
    serial: str | None = None
    not_after: AwareDatetime | None = None


class Certificate(Resource, group="pki.example.com", version="v1"):
    spec: CertificateSpec
    status: CertificateStatus


class Issued(Model):
    serial: str
    hosts: list[str]
    hours: int
    not_after: AwareDatetime
    chain: str
    key: Sensitive[str]


class Authority:
    """Keeps the newest certificate of each holder, with its key."""

    @query
    async def newest(self, holder: str) -> Issued | None: ...
    async def issue(self, holder: str, hosts: list[str], start: datetime, hours: int) -> Issued: ...
    async def revoke_all(self, holder: str) -> None: ...


class FakeAuthority:
    def __init__(self) -> None:
        self.issued: dict[str, Issued] = {}
        self.last_serial = 0

    async def newest(self, holder: str) -> Issued | None:
        return self.issued.get(holder)

    async def issue(self, holder: str, hosts: list[str], start: datetime, hours: int) -> Issued:
        self.last_serial += 1
        serial = f"{self.last_serial:08x}"
        pem = {"chain": f"chain-{serial}", "key": f"private-{serial}"}
        end = start + timedelta(hours=hours)
        self.issued[holder] = Issued(serial=serial, hosts=hosts, hours=hours, not_after=end, **pem)
        return self.issued[holder]

    async def revoke_all(self, holder: str) -> None:
        self.issued.pop(holder, None)


def holder_of(cert: Certificate) -> str:
    return f"{cert.metadata.namespace}/{cert.metadata.name}"


def renewal_of(issued: Issued) -> datetime:
    return issued.not_after - timedelta(hours=issued.hours) / 3


async def reconcile(cert: Certificate, ctx: Context) -> Requeue:
    hosts, hours = sorted(set(cert.spec.hosts)), cert.spec.lifetime_hours
    if not hosts or not all(re.fullmatch(r"(\*\.)?[-a-z0-9]+(\.[-a-z0-9]+)*", h) for h in hosts):
        raise ReconcileError("spec.hosts must list host names", reason="InvalidHosts")
    authority, now = ctx.service(Authority), ctx.now().replace(microsecond=0)
    issued = await authority.newest(holder_of(cert))
    if not issued or (issued.hosts, issued.hours) != (hosts, hours) or renewal_of(issued) <= now:
        issued = await authority.issue(holder_of(cert), hosts, now, hours)
    named, pem = Metadata(name=cert.metadata.name), {"tls.crt": issued.chain, "tls.key": issued.key}
    await ctx.ensure(Secret(metadata=named, type="kubernetes.io/tls", string_data=pem))
    cert.status.serial, cert.status.not_after = issued.serial, issued.not_after
    ctx.set_condition("Ready", True, "Issued")
    return Requeue(at=renewal_of(issued))


async def revoke(cert: Certificate, ctx: Context) -> None:
    await ctx.service(Authority).revoke_all(holder_of(cert))


def make() -> Controller:
    services, fakes = {Authority: Authority()}, {Authority: FakeAuthority}
    certs = Controller(Certificate, owns=[Secret], services=services, fakes=fakes)
    certs.reconcile(reconcile)
    certs.finalize(revoke)
    return certs
