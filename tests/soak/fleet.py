"""Every process of a soak, each behind proxies that can cut it off."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.proxies import TcpProxy
from tests.support.servers import ControlPlane, Postgres, nats_cluster
from tests.support.site import Site
from wakeline.localstack.child import Child
from wakeline.localstack.servers import ApiServer


@dataclass(eq=False)
class Member:
    role: str
    process: Child
    ways: dict[str, list[TcpProxy]] = field(default_factory=dict)
    """By the role at the other end."""


class Fleet:
    def __init__(self, folder, cleanup, without):
        self._cleanup = cleanup
        plane, self.postgres, self._nats = ControlPlane(folder), Postgres(), nats_cluster(folder)
        cleanup.callback(self.postgres.discard)
        to_etcd = self._proxy(plane.etcd.port)
        plane.etcd.url = f"https://127.0.0.1:{to_etcd.port}"
        plane.api = ApiServer(folder / "apiserver", plane.etcd)
        self.servers = [
            Member("etcd", plane.etcd, {"apiserver": [to_etcd]}),
            Member("apiserver", plane.api),
            Member("postgres", self.postgres),
            *(Member("nats", each) for each in self._nats),
        ]
        for server in self.servers:
            cleanup.callback(server.process.kill)
            server.process.start()
        plane.install()
        self.site = Site(folder, plane, ",".join(each.url for each in self._nats))
        self.site.store_url = self.postgres.url()
        if without:
            self.site.program = [
                sys.executable,
                "-P",
                Path(__file__).with_name("sabotage.py"),
                without,
            ]
        cleanup.callback(self.site.close)
        self.ours = [self._start(role) for role in ["watcher"] * 2 + ["worker"] * 5]

    @property
    def members(self):
        return self.servers + self.ours

    def _start(self, role):
        member, ports = Member(role, None), {}
        for server in self.servers[1:]:
            way = self._proxy(server.process.port)
            member.ways.setdefault(server.role, []).append(way)
            server.ways.setdefault(role, []).append(way)
            ports[server.process] = way.port

        def rerouted(url, server):
            return url.replace(f":{server.port}", f":{ports[server]}")

        api = self.site.plane.api
        words = (
            ["watch"]
            if role == "watcher"
            else ["reconcile", "--fake-delay=200ms", "--orphan-grace=5s"]
        )
        member.process = self.site.start(
            *words,
            self.site.kubeconfig(rerouted(api.url, api)),
            "--nats-replicas=3",
            WAKELINE_NATS=",".join(rerouted(each.url, each) for each in self._nats),
            WAKELINE_STORE=rerouted(self.postgres.url(), self.postgres),
            WAKELINE_LEADER_ELECT=None,
            WAKELINE_LOG_MAX_BYTES="512Mi",
        )
        return member

    def _proxy(self, port):
        self._cleanup.callback((proxy := TcpProxy(port)).close)
        return proxy
