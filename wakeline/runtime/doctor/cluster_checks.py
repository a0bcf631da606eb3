"""The doctor's checks of the kubeconfig, the CRDs and RBAC."""

import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from wakeline._internal.objects.identity import about
from wakeline._internal.support.health import Health
from wakeline.controller import Controller
from wakeline.errors import ApiError, SetupError
from wakeline.kube import permissions, readiness
from wakeline.kube.cluster import Cluster
from wakeline.kube.clusters import Contexts
from wakeline.kube.kcp import Export
from wakeline.kube.permissions import Permission
from wakeline.runtime.doctor import versions
from wakeline.runtime.doctor.checks import Check, failed, ok
from wakeline.runtime.options import ClusterOptions, WatcherOptions, lease_name


@dataclass(frozen=True)
class ClusterChecks:
    where: ClusterOptions
    controllers: Sequence[Controller[Any]]
    references: Sequence[str]
    """The controllers, as `--controller` named them."""
    installation: str
    namespace: str
    roles: Sequence[str]
    watcher: WatcherOptions
    export: str | None

    async def all(self) -> AsyncIterator[Check]:
        try:
            contexts = Contexts(self.where.kubeconfig, self.where.contexts)
        except SetupError as error:
            yield failed("kubeconfig", error, "export KUBECONFIG=FILE  # or run `wakeline up`")
            return
        async with aclosing(contexts):
            for cluster in contexts.homes:
                try:
                    async for check in self._of(cluster):
                        yield check
                except ApiError as error:
                    remedy = "kubectl config use-context NAME  # one that `kubectl version` reaches"
                    yield failed(about("kubeconfig", cluster.name), error, remedy)

    async def _of(self, cluster: Cluster) -> AsyncIterator[Check]:
        await cluster.served("v1")
        yield ok(about("kubeconfig", cluster.name), f"{cluster.server} answers")
        if self.export:
            yield await self._export(cluster, self.export)
            return
        version = await cluster.version()
        yield versions.check("Kubernetes", version, about("Kubernetes version", cluster.name))
        models = {m.__kind__: m for c in self.controllers for m in c.models}
        for kind, model in (models | {c.kind: c.resource for c in self.controllers}).items():
            subject = about(f"kind {kind}", cluster.name)
            if not (lack := await readiness.what_is_missing(cluster, model)):
                with_status = "status" in model.model_fields
                yield ok(subject, "served" + ", with its status subresource" * with_status)
            elif model.__external__:
                yield failed(subject, lack, f"{self._apply(cluster, 'FILE')}  # the CRD of {kind}")
            else:
                yield failed(subject, lack, self._command("install", *self._flags_for(cluster)))
        for role in self.roles:
            async for check in self._rbac(cluster, role):
                yield check

    async def _rbac(self, cluster: Cluster, role: str) -> AsyncIterator[Check]:
        subject, needed = about(f"RBAC of the {role}", cluster.name), self._needs(cluster, role)
        if not (denied := await readiness.denied(cluster, needed)):
            yield ok(subject, f"all {len(needed)} verbs are allowed")
            return
        flags = ["--rbac", f"--installation={self.installation}"]
        flags += [f"--namespace={self.namespace}"] * bool(self.namespace)
        flags += [f"--home={self._home(cluster)}"]
        flags += [f"--lease-lock-name={self.watcher.lease_lock_name}"] * bool(
            self.watcher.lease_lock_name
        )
        grant = f"{self._command('manifests', *flags)} | {self._apply(cluster, '-')}"
        account = f"{self.installation}-{'reconciler' if role == 'worker' else role}"
        remedy = f"{grant}  # as an administrator; it is for the account {account}"
        yield failed(subject, f"it may not {', '.join(map(str, denied))}", remedy)

    def _needs(self, cluster: Cluster, role: str) -> list[Permission]:
        of = permissions.for_watcher if role == "watcher" else permissions.for_worker
        needed = [
            each for controller in self.controllers for each in of(controller, self.namespace)
        ]
        if role == "watcher" and self.watcher.leader_elect:
            lease = lease_name(self.watcher.lease_lock_name, self.installation)
            needed += permissions.for_election(self._home(cluster), lease)
        return list(dict.fromkeys(needed))

    def _home(self, cluster: Cluster) -> str:
        return self.watcher.lease_lock_namespace or cluster.default_namespace

    async def _export(self, home: Cluster, name: str) -> Check:
        try:
            shards = await Export(home, name, Health()).endpoints()
        except ApiError as error:
            manifests = self._command("manifests", f"--api-export-name={name}")
            return failed(f"APIExport {name}", error, f"{manifests} | {self._apply(home, '-')}")
        return ok(f"APIExport {name}", f"{len(shards)} shards have a workspace that binds it")

    def _flags_for(self, cluster: Cluster) -> list[str]:
        """So that a pasted remedy changes the cluster that was checked, and no other."""
        contexts = [cluster.name] if len(set(self.where.contexts)) > 1 else self.where.contexts[:1]
        kubeconfig = [f"--kubeconfig={self.where.kubeconfig}"] * bool(self.where.kubeconfig)
        return kubeconfig + [f"--context={each}" for each in contexts]

    def _apply(self, cluster: Cluster, file: str) -> str:
        return shlex.join(["kubectl", *self._flags_for(cluster), "apply", "-f", file])

    def _command(self, *words: str) -> str:
        chosen = [] if list(self.references) == ["vm"] else self.references
        return shlex.join(["wakeline", *words, *(f"--controller={each}" for each in chosen)])
