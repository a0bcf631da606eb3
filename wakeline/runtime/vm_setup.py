"""Giving the VirtualMachine controller its hosts and its settings."""

import time
from typing import Any

from wakeline._internal.objects.identity import Key
from wakeline.controller import Controller
from wakeline.controllers.vm import hosts_file, scheduling, sweeper
from wakeline.controllers.vm.backup_calls import bucket_of
from wakeline.controllers.vm.hosts import Hosts
from wakeline.controllers.vm.hosts_file import DEFAULT_HOST, HostEntry, HostsFile
from wakeline.drivers import registry
from wakeline.drivers.protocol import Driver
from wakeline.events.reports import HostReport, KeptReport
from wakeline.runtime.options import VmOptions, state_folder
from wakeline.runtime.status.responder import StatusResponder
from wakeline.worker_context import WorkerContext

_OF_A_KEPT_SERVER = ("namespace", "name", "state", "why")


def configuration(vm: VmOptions) -> HostsFile:
    if vm.hosts:
        return hosts_file.read(vm.hosts)
    options: dict[str, Any] = {}
    if vm.vm_driver == "fake":
        options = {"folder": vm.fake_dir or state_folder() / "fake", "record": vm.fake_record}
        options |= {"delay": vm.fake_delay, "failure_rate": vm.fake_failure_rate}
    return HostsFile(hosts={DEFAULT_HOST: HostEntry(driver=vm.vm_driver, options=options)})


def drivers(configured: HostsFile) -> dict[str, Driver]:
    return {name: registry.make(e.driver, e.options) for name, e in configured.hosts.items()}


def equipped(
    controller: Controller[Any],
    vm: VmOptions,
    namespace: str,
    for_services: WorkerContext,
    responder: StatusResponder,
) -> Controller[Any]:
    configured = configuration(vm)
    settings = {
        name: getattr(vm, name) for name in ("default_image", "max_orphans", "orphan_grace")
    }
    settings |= {"hosts": list(configured.hosts), "placing": vm.hosts is not None}
    settings["namespace"] = namespace
    settings["catalogue"] = list(configured.images)
    settings["limits"] = configured.limits.to_document()
    hosts = Hosts(
        drivers(configured),
        configured.hosts,
        for_services,
        vm.hosts,
        configured.catalogue,
        bucket_of(configured.backups),
    )

    def report() -> list[HostReport]:
        return [
            HostReport(name=name, driver=entry.driver, cordoned=entry.cordoned, problem=problem)
            for name, entry, problem in hosts.standings
        ]

    def kept() -> list[KeptReport]:
        worker = responder.worker
        states = worker.task_states(controller.name, sweeper.sweep.__name__) if worker else {}
        return [
            KeptReport(server=name, **{field: entry[field] for field in _OF_A_KEPT_SERVER})
            for state in states.values()
            for name, entry in sweeper.kept_in(state).items()
        ]

    def overdue_backups() -> list[Key]:
        worker = responder.worker
        deadlines = worker.state_entries(controller.name, scheduling.OVERDUE_AT) if worker else {}
        return [key for key, deadline in deadlines.items() if deadline <= time.time()]

    responder.overdue_backups = overdue_backups
    responder.kept = kept
    responder.hosts = report
    return controller.using(services={Hosts: hosts}, settings=settings)
