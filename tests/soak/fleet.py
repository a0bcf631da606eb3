"""Every process of a soak, each behind proxies that can cut it off."""

import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

from tests.support.disks import Disk
from tests.support.proxies import TcpProxy
from tests.support.servers import ControlPlane, Postgres, nats_cluster
from tests.support.site import Site
from wakeline.localstack.child import Child
from wakeline.localstack.servers import ApiServer

CONTROLLERS = ["--controller=vm", f"--controller={Path(__file__).with_name('batches.py')}"]


@dataclass(eq=False)
class Member:
    role: str
    process: Child
    ways: dict[str, list[TcpProxy]] = field(default_factory=dict)
    """By the role at the other end."""
    routes: list[TcpProxy] = field(default_factory=list)
    """Between a NATS server and the others."""
    disk: Disk | None = None
    clock: Path | None = None


class Fleet:
    def __init__(self, folder, cleanup, first_program, without):
        """Our processes start as `first_program`, or without one as today's."""
        self._folder, self._cleanup, self._without = folder, cleanup, without
        plane, self.postgres = ControlPlane(folder), Postgres()
        cleanup.callback(self.postgres.discard)
        to_etcd = self._proxy(plane.etcd.port)
        plane.etcd.url = f"https://127.0.0.1:{to_etcd.port}"
        plane.api = ApiServer(folder / "apiserver", plane.etcd)
        self.nats = self._nats_cluster()
        self.servers = [
            Member("etcd", plane.etcd, {"apiserver": [to_etcd]}),
            Member("apiserver", plane.api),
            Member("postgres", self.postgres, disk=self._postgres_disk()),
            *self.nats,
        ]
        for server in self.servers:
            cleanup.callback(server.process.kill)
            server.process.start()
        urls = ",".join(each.process.url for each in self.nats)
        self.site = Site(folder, plane, urls, first_program)
        self.site.store_url = self.postgres.url()
        self.site.command("install", *CONTROLLERS)
        cleanup.callback(self.site.close)
        self.host = Member("host", SimpleNamespace(log=folder / "fake", pid=None))
        self.ours = [self._start(role) for role in ["watcher"] * 2 + ["worker"] * 5]

    @property
    def members(self):
        return self.servers + self.ours

    def back_up_postgres(self):
        """While it is down."""
        _replace(self.postgres.folder / "backup", self.postgres.data)

    def restore_postgres(self):
        _replace(self.postgres.data, self.postgres.folder / "backup")

    def back_up_etcd(self):
        """While it is down."""
        _replace(self._folder / "etcd-backup", self.site.plane.etcd.data)

    def restore_etcd(self):
        """The API server must not outlive it, with a cache of what is no longer so."""
        plane = self.site.plane
        plane.api.kill()
        plane.etcd.kill()
        if (backup := self._folder / "etcd-backup").exists():
            _replace(plane.etcd.data, backup)
        self.back_up_etcd()
        plane.etcd.launch()
        plane.api.launch()

    def _nats_cluster(self):
        routes = {}

        def through_a_proxy(source, target, port):
            routes[source, target] = self._proxy(port)
            return routes[source, target].port

        servers = nats_cluster(self._folder, reroute=through_a_proxy)
        return [
            Member(
                "nats",
                server,
                routes=[way for ends, way in routes.items() if number in ends],
                disk=self._disk(server.data, 1024),
            )
            for number, server in enumerate(servers)
        ]

    def _postgres_disk(self):
        self.back_up_postgres()
        disk = self._disk(self.postgres.data, 256)
        self.restore_postgres()
        return disk

    def _disk(self, folder, megabytes):
        self._cleanup.callback((disk := Disk(folder, megabytes)).unmount)
        return disk

    def _start(self, role):
        member, ports = Member(role, None), {}
        for server in self.servers[1:]:
            way = self._proxy(server.process.port)
            member.ways.setdefault(server.role, []).append(way)
            server.ways.setdefault(role, []).append(way)
            ports[server.process] = way.port

        def rerouted(url, server):
            return url.replace(f":{server.port}", f":{ports[server]}")

        member.clock = self._folder / f"clock-{len(self.site.processes)}"
        member.clock.touch()
        os.utime(member.clock, (0, 0))
        api = self.site.plane.api
        words = (
            ["watch"]
            if role == "watcher"
            else ["reconcile", "--fake-delay=200ms", "--orphan-grace=5s", "--max-orphans=1000"]
        )
        member.process = self.site.start(
            *words,
            *CONTROLLERS,
            self.site.kubeconfig(rerouted(api.url, api)),
            "--nats-replicas=3",
            TEST_PRELUDE="tests.soak.prelude",
            SOAK_WITHOUT=self._without,
            SOAK_CLOCK=member.clock,
            WAKELINE_NATS=",".join(rerouted(each.process.url, each.process) for each in self.nats),
            WAKELINE_STORE=rerouted(self.postgres.url(), self.postgres),
            WAKELINE_LEADER_ELECT=None,
            WAKELINE_LOG_MAX_BYTES="256Mi",
            WAKELINE_JOURNAL_MAX_BYTES="256Mi",
        )
        return member

    def _proxy(self, port):
        self._cleanup.callback((proxy := TcpProxy(port)).close)
        return proxy


def _replace(target, source):
    shutil.rmtree(target, ignore_errors=True)  # A mount point stays, and is left empty.
    subprocess.run(["cp", "--archive", "--no-target-directory", source, target], check=True)
