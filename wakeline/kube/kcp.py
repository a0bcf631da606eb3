"""The workspaces that bind one kcp APIExport, reached through each shard's virtual workspace."""

import asyncio
import hashlib
import logging
from collections.abc import Mapping, Sequence

from wakeline._internal.objects.documents import Json
from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.errors import ApiError, NotServed
from wakeline.kube.cluster import Cluster
from wakeline.kube.clusters import Source
from wakeline.kube.readiness import with_remedy

logger = logging.getLogger("wakeline")

_API = "apis.kcp.io/v1alpha1"
_LOOK_EVERY = 2
_PART = "kcp"


def logical_cluster(document: Json) -> str:
    name = (document["metadata"].get("annotations") or {}).get("kcp.io/cluster")
    if not name:
        raise ApiError("an object lacks kcp.io/cluster: this is not a kcp virtual workspace")
    return str(name)


class Export:
    is_kcp = True

    def __init__(self, home: Cluster, name: str, health: Health) -> None:
        self.homes: Sequence[Cluster] = [home]
        self.present: dict[str, Cluster] = {}
        self._ever_present: dict[str, Cluster] = {}
        self._home, self._name, self._health = home, name, health
        self._shards: dict[str, Source] = {}
        self._members: dict[str, frozenset[str]] = {}
        health.expect(_PART)

    @property
    def is_settled(self) -> bool:
        return not any(part.startswith(_PART) for part in self._health.problems)

    def sources(self, home: Cluster) -> Mapping[str, Source]:
        return self._shards

    def reach(self, name: str) -> Cluster:
        """Also one that has just gone, for the work under way. kcp then refuses that."""
        return self._ever_present[name]

    async def aclose(self) -> None:
        await self._home.aclose()

    async def run(self) -> None:
        """Each shard is followed by its own task, so that one being down delays no other."""
        following: dict[str, asyncio.Task[None]] = {}
        try:
            while True:
                try:
                    urls = await self.endpoints()
                except ApiError as error:
                    self._health.fail(_PART, with_remedy(error))
                else:
                    await tasks.cancel(*(following.pop(url) for url in following.keys() - urls))
                    for url in urls - following.keys():
                        self._health.expect(_shard_part(url))
                        following[url] = asyncio.create_task(self._follow_shard(url))
                    self._report(urls)
                await asyncio.sleep(_LOOK_EVERY)
        finally:
            await tasks.cancel(*following.values())

    def _report(self, urls: set[str]) -> None:
        if urls:
            self._health.ok(_PART)
        else:
            self._health.fail(_PART, f"waiting for the first APIBinding of {self._name}")

    async def endpoints(self) -> set[str]:
        if not await self._home.served(_API):
            raise ApiError(
                "this server has no API group apis.kcp.io, so it is not kcp: leave out "
                "--api-export-name, or point the kubeconfig at the APIExport's workspace"
            )
        if found := await self._endpoint_slice():
            listed = (found.get("status") or {}).get("endpoints")
        elif found := await self._home.get(f"{_API}/apiexports", "", self._name):
            listed = (found.get("status") or {}).get("virtualWorkspaces")  # Before kcp 0.28.
        else:
            raise ApiError(
                f"this workspace has no APIExport {self._name}: apply what "
                f"`wakeline manifests --api-export-name {self._name}` prints"
            )
        return {each["url"].rstrip("/") for each in listed or ()}

    async def _endpoint_slice(self) -> Json | None:
        try:
            return await self._home.get(f"{_API}/apiexportendpointslices", "", self._name)
        except NotServed:
            return None

    async def _follow_shard(self, url: str) -> None:
        name, part = _shard_name(url), _shard_part(url)
        everywhere = self._home.at(f"{url}/clusters/*", name)
        logger.info("%s is %s", name, url)
        try:
            while True:
                try:
                    members = await self._bound(everywhere, url)
                except ApiError as error:  # A URL can appear before it serves.
                    self._health.fail(part, with_remedy(error))
                else:
                    self._health.ok(part)
                    for gone in sorted(self._members.get(url, members) - members):
                        logger.info("the workspace %s no longer binds %s", gone, self._name)
                    self._set_members(url, name, everywhere, members)
                await asyncio.sleep(_LOOK_EVERY)
        finally:
            self._health.forget(part)
            self._set_members(url, name, everywhere, frozenset())

    async def _bound(self, everywhere: Cluster, url: str) -> frozenset[str]:
        """A workspace comes when its binding is ready, and goes only when that is gone."""
        try:
            bindings = await everywhere.list_objects("apis.kcp.io/v1alpha2/apibindings", "", "")
        except ApiError as error:
            if error.status != 404:
                raise
            bindings = await everywhere.list_objects(f"{_API}/apibindings", "", "")
        known = self._members.get(url, ())
        return frozenset(
            logical_cluster(each)
            for each in bindings
            if _is_usable(each) or logical_cluster(each) in known
        )

    def _set_members(self, url: str, name: str, api: Cluster, members: frozenset[str]) -> None:
        if members == self._members.get(url, frozenset()):
            return

        def reach(cluster: str, shard: str = url) -> Cluster:
            return self._home.at(f"{shard}/clusters/{cluster}", cluster)

        self._members[url] = members
        self.present = {c: reach(c, shard) for shard, cs in self._members.items() for c in cs}
        self._ever_present |= self.present
        if members:
            self._shards[name] = Source(api, logical_cluster, reach, members)
        else:
            del self._shards[name]


def _shard_name(url: str) -> str:
    return f"shard-{hashlib.sha256(url.encode()).hexdigest()[:8]}"


def _shard_part(url: str) -> str:
    return f"{_PART} {_shard_name(url)}"


def _is_usable(binding: Json) -> bool:
    """One that is being deleted waits for our finalizers."""
    conditions = (binding.get("status") or {}).get("conditions") or ()
    ready = any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
    return ready or "deletionTimestamp" in binding["metadata"]
