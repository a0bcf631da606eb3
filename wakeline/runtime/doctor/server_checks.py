"""The doctor's checks of NATS, the store, the drivers' hosts and the backup store."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import closing

from nats.aio.client import Client
from nats.js.api import AccountInfo

from wakeline.controllers.vm.backup_calls import bucket_of
from wakeline.controllers.vm.host_client import HostClient
from wakeline.controllers.vm.hosts_file import HostEntry, StoreEntry
from wakeline.drivers import registry
from wakeline.errors import ReconcileError, SetupError
from wakeline.events import connection
from wakeline.events.connection import LogUnavailable, translated_errors
from wakeline.events.description import Description
from wakeline.events.log import LogSettings
from wakeline.events.streams import stream_info
from wakeline.events.subjects import log_stream
from wakeline.runtime import vm_setup
from wakeline.runtime.doctor import versions
from wakeline.runtime.doctor.checks import Check, failed, ok
from wakeline.runtime.options import VmOptions
from wakeline.runtime.status import overview
from wakeline.runtime.status.client import use_of
from wakeline_drivers.docker import DockerDriver
from wakeline_store.database import Database
from wakeline_store.types import StoreUnavailable

_SMALLEST_PAYLOAD = 64 * 2**10
_ROOMY_PAYLOAD = 2 * 2**20
_RELOAD = "nats-server --signal reload"
_INSTALL_THE_EXTRA = "pip install '.[libvirt]'  # in Wakeline's checkout"
_SERVICES = {"docker": "docker", "libvirt": "libvirtd"}


async def nats(settings: LogSettings) -> AsyncIterator[Check]:
    try:
        client = await connection.connect(settings.address, asyncio.Event())
    except LogUnavailable as error:
        remedy = (
            "export WAKELINE_NATS=nats://USER:PASSWORD@HOST:4222  # where `nats-server -js` runs"
        )
        yield failed("NATS", error, remedy)
        return
    try:
        for check in _nats_itself(client):
            yield check
        with translated_errors():
            account = await client.jetstream(timeout=3).account_info()
        yield _jetstream(account)
        yield await _log(client, log_stream(settings.installation))
    except LogUnavailable as error:
        yield failed("JetStream", error, "nats-server -js  # and enable it for this account")
    finally:
        await connection.close(client)


def _nats_itself(client: Client) -> Iterator[Check]:
    found = client.connected_server_version
    yield versions.check("NATS", f"{found.major}.{found.minor}.{found.patch}", "NATS")
    limit = overview.size(client.max_payload)
    remedy = f"{_RELOAD}  # after setting `max_payload: 4MB` in its configuration"
    if client.max_payload < _SMALLEST_PAYLOAD:
        yield failed("NATS payload limit", f"{limit} is too small for most records", remedy)
    elif client.max_payload < _ROOMY_PAYLOAD:
        finding = f"{limit}: a larger object is read from the API server, and not journalled"
        yield Check("note", "NATS payload limit", finding, remedy)
    else:
        yield ok("NATS payload limit", limit)


def _jetstream(account: AccountInfo) -> Check:
    used, limit = overview.size(account.storage), account.limits.max_storage
    if 0 < limit <= account.storage / 0.9:
        remedy = f"{_RELOAD}  # after raising the account's `max_file` in its configuration"
        return failed("JetStream", f"the account uses {used} of {overview.size(limit)}", remedy)
    return ok("JetStream", f"enabled, and the account uses {used}")


async def _log(client: Client, stream: str) -> Check:
    info = await stream_info(client, stream)
    if info is None or (use := use_of(info)) is None:
        return Check("note", "log", f"there is no stream {stream} yet: the first process makes it")
    try:
        about = Description.of(info)
    except SetupError as error:
        return failed("log", error, "export WAKELINE_INSTALLATION=NAME  # or upgrade Wakeline")
    if use.is_nearly_full:
        return failed(
            "log",
            f"full, or nearly: {overview.usage(use)}",
            f"{use.enlargement}  # or start a process with a larger --log-max-bytes",
        )
    due = "" if about.is_current else ", and the next process migrates it"
    return ok("log", f"format {about.format}, {overview.usage(use)}{due}")


async def store(address: str) -> AsyncIterator[Check]:
    try:
        # This imports the database's library. On a node that is short of CPU, that would use up
        # the deadline of another check, whose server would then seem silent.
        with closing(await asyncio.to_thread(Database, address)) as database:
            yield ok("store", await database.examine())
            if version := database.postgres_version:
                yield versions.check("Postgres", str(version))
    except StoreUnavailable as error:
        remedy = (
            "export WAKELINE_STORE=URL  # of a database that runs, and that this user may write"
        )
        yield failed("store", error, remedy)
    except SetupError as error:
        yield failed("store", error, "export WAKELINE_STORE=URL  # or upgrade Wakeline")


async def hosts(vm: VmOptions) -> AsyncIterator[Check]:
    try:
        configured = vm_setup.configuration(vm)
    except SetupError as error:
        yield failed("hosts", error, f"$EDITOR {vm.hosts}")
        return
    of_hosts = (_host(*each) for each in configured.hosts.items())
    for checks in await asyncio.gather(*of_hosts, _backup_store(configured.backups)):
        for check in checks:
            yield check


async def _backup_store(entry: StoreEntry | None) -> list[Check]:
    subject = "backup store"
    try:
        if (bucket := bucket_of(entry)) is None:
            return []
        await asyncio.to_thread(bucket.folders, "")
    except SetupError as error:
        return [failed(subject, error, _INSTALL_THE_EXTRA)]
    except ReconcileError as error:
        return [failed(subject, error, "wakeline backups list  # once you have mended that")]
    return [ok(subject, "it can be listed. Only a backup shows whether it can be written")]


async def _host(name: str, entry: HostEntry) -> list[Check]:
    subject = f"host {name}"
    try:
        driver = registry.make(entry.driver, entry.options)
    except SetupError as error:
        other = "export WAKELINE_VM_DRIVER=NAME  # or correct the file of --hosts"
        return [failed(subject, error, _INSTALL_THE_EXTRA if "[libvirt]" in str(error) else other)]
    if problem := await HostClient(name, driver).ping():
        return [failed(subject, problem, _host_remedy(entry.driver, problem))]
    checks = [ok(subject, f"the {entry.driver} driver reaches it" + ", cordoned" * entry.cordoned)]
    if isinstance(driver, DockerDriver):
        try:
            checks.append(versions.check(*await driver.version(), f"engine of {subject}"))
        except ReconcileError as error:
            checks.append(failed(subject, error, _host_remedy(entry.driver, str(error))))
    return checks


def _host_remedy(driver: str, problem: str) -> str:
    if "group" in problem:
        return f"sudo usermod -aG {driver} $USER"
    if "DOCKER_CERT_PATH" in problem:
        return (
            "export DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=FOLDER  # with a readable ca.pem, "
            "cert.pem and key.pem; in the file of --hosts, set cert_path"
        )
    return f"sudo systemctl start {_SERVICES.get(driver, driver)}  # on that host"
