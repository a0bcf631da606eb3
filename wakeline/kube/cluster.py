"""The verbs of one cluster. A `resource` is a kind's path, such as `v1/pods`."""

import copy
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from wakeline._internal.objects import field_paths, managed_fields
from wakeline._internal.objects.documents import Json, field_of, trimmed
from wakeline._internal.objects.identity import DEFAULT_CLUSTER
from wakeline.errors import ApiError, NotServed, PermanentError
from wakeline.kube import wire
from wakeline.kube.config import Access
from wakeline.kube.discovery import Discovery
from wakeline.kube.transport import JSON, Transport

_PAGE = 500
_NEEDS_NO_QUOTING = re.compile(r"[a-z0-9][a-z0-9.-]*")
_NOT_REACHED = ("too large resource version", "future revision")
_NOT_OF_SCHEMA = ("failed to create typed patch object", "failed to convert new object")
_WATCH_SLACK = 5
_NO_SUCH_NAME = "wakeline-asks-for-the-version"
_MERGE = "application/merge-patch+json"
_APPLY = "application/apply-patch+yaml"
_METADATA = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"


class Cluster:
    def __init__(self, access: Access, name: str = DEFAULT_CLUSTER, *, waits: bool = False) -> None:
        """With `waits`, a request that is told to come again later does so."""
        self.name = name
        self.default_namespace = access.namespace
        self._http = Transport(access, waits=waits)
        self._identity: str | None = None
        self._named = False
        self.discovery = Discovery()

    @property
    def server(self) -> str:
        return self._http.address

    def at(self, url: str, name: str) -> "Cluster":
        """A logical cluster or a shard of the same kcp. Its name is its identity."""
        other = copy.copy(self)
        other.name, other._http, other._named = name, self._http.at(url), True
        return other

    async def aclose(self) -> None:
        await self._http.close()

    async def identity(self) -> str:
        return self.name if self._named else self._identity or await self.read_identity()

    async def read_identity(self) -> str:
        if self._named:
            return self.name
        namespace = await self._http.request("GET", "/api/v1/namespaces/kube-system")
        self._identity = str(namespace["metadata"]["uid"])
        return self._identity

    async def version(self) -> str:
        return str((await self._http.request("GET", "/version", timeout=5)).get("gitVersion", ""))

    async def served(self, api_version: str) -> set[str]:
        """The resources and subresources of one group. Asking about all can hang on a bad one."""
        try:
            found = await self._http.request("GET", _prefix(api_version), timeout=5)
        except ApiError as error:
            if error.status == 404:
                return set()
            raise
        return self.discovery.learn(api_version, found.get("resources") or [])

    async def get(self, resource: str, namespace: str, name: str, by: str = "") -> Json | None:
        """With `by`, it keeps that manager's entry of `managedFields`."""
        found = await self.get_whole(resource, namespace, name)
        return as_seen_by(by, found) if found else None

    async def get_whole(self, resource: str, namespace: str, name: str) -> Json | None:
        """With all of `managedFields`, and with kubectl's and kopf's copies of the object."""
        try:
            return await self._request("GET", resource, namespace, name)
        except ApiError as error:
            if error.status == 404 and not isinstance(error, NotServed):
                return None
            raise

    async def pages(
        self, resource: str, namespace: str = "", selector: str = "", *, metadata_only: bool = False
    ) -> AsyncIterator[Json]:
        query = {"limit": str(_PAGE), "labelSelector": selector}
        accept = _METADATA if metadata_only else JSON
        while True:
            page = await self._request(
                "GET", resource, namespace, query=query, accept=accept, timeout=60
            )
            if not ("items" in page and "metadata" in page):  # It must not pass for an empty list.
                raise ApiError(wire.NOT_KUBERNETES)
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def list_objects(
        self,
        resource: str,
        namespace: str,
        selector: str,
        fields: Mapping[str, str] | None = None,
        by: str = "",
    ) -> list[Json]:
        """`fields` are checked here, since the API server can select by very few."""
        return [
            as_seen_by(by, document)
            async for page in self.pages(resource, namespace, selector)
            for item in page["items"] or ()
            if field_paths.has_values(document := head_of_items(page) | item, fields or {})
        ]

    async def list_metadata(self, resource: str, namespace: str) -> list[Json]:
        pages = self.pages(resource, namespace, metadata_only=True)
        return [trimmed(item)["metadata"] async for page in pages for item in page["items"] or ()]

    async def version_now(self, resource: str, namespace: str) -> str:
        """The cluster's resourceVersion. It asks for one name, which the server need not search."""
        query = {"fieldSelector": f"metadata.name={_NO_SUCH_NAME}"}
        answer = await self._request("GET", resource, namespace, query=query, accept=_METADATA)
        if not (version := field_of(answer, "metadata", "resourceVersion")):
            raise ApiError(wire.NOT_KUBERNETES)
        return str(version)

    async def has_reached(self, resource: str, namespace: str, version: str) -> bool:
        """False if the cluster is behind a version that it once gave out: it was restored."""
        # The server's cache answers the first, and can lag for a kind that seldom changes. Only
        # then is etcd asked, which may have compacted the version: so it has been there.
        for match in ("NotOlderThan", "Exact"):
            query = {"limit": "1", "resourceVersion": version, "resourceVersionMatch": match}
            try:
                await self._request("GET", resource, namespace, query=query)
            except ApiError as error:
                if error.status in (400, 410):
                    return error.status == 410 and match == "Exact"
                if not any(words in str(error).lower() for words in _NOT_REACHED):
                    raise
            else:
                return True
        return False

    def watch(
        self, resource: str, namespace: str, selector: str, version: str, seconds: int
    ) -> AbstractAsyncContextManager[AsyncIterator[Json]]:
        """The server ends the watch after `seconds`, so a longer silence is a dead connection."""
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "labelSelector": selector,
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
        }
        return self._http.stream(
            self._path(resource, namespace), query, idle=seconds + _WATCH_SLACK
        )

    async def create(
        self, resource: str, namespace: str, body: Json, by: str = "", *, dry_run: bool = False
    ) -> Json:
        """With `by`, an unknown field is an error, as it is in an apply."""
        query = {"fieldManager": by, "fieldValidation": "Strict"} if by else {}
        if dry_run:
            query["dryRun"] = "All"
        return trimmed(await self._request("POST", resource, namespace, query=query, body=body))

    async def delete(self, resource: str, namespace: str, name: str, uid: str) -> None:
        """An object that is gone counts as deleted. A successor of the same name is spared."""
        options: Json = {"apiVersion": "v1", "kind": "DeleteOptions"}
        options |= {"preconditions": {"uid": uid}, "propagationPolicy": "Background"}
        try:
            await self._request("DELETE", resource, namespace, name, body=options)
        except ApiError as error:
            if isinstance(error, NotServed) or error.status not in (404, 409):
                raise
            if error.status == 409:  # That may be a webhook's or a proxy's word, too.
                names = (await self.get(resource, namespace, name) or {}).get("metadata", {})
                if names.get("uid") == uid and "deletionTimestamp" not in names:
                    raise

    async def patch(self, resource: str, namespace: str, name: str, patch: Json) -> Json:
        return trimmed(
            await self._request("PATCH", resource, namespace, name, body=patch, content_type=_MERGE)
        )

    async def patch_status(self, resource: str, namespace: str, name: str, patch: Json) -> Json:
        return await self.patch_subresource(resource, namespace, name, "status", patch)

    async def get_subresource(
        self, resource: str, namespace: str, name: str, subresource: str
    ) -> Json:
        return trimmed(await self._request("GET", resource, namespace, name, f"/{subresource}"))

    async def patch_subresource(
        self, resource: str, namespace: str, name: str, subresource: str, patch: Json
    ) -> Json:
        place = resource, namespace, name, f"/{subresource}"
        return trimmed(await self._request("PATCH", *place, body=patch, content_type=_MERGE))

    async def create_subresource(
        self, resource: str, namespace: str, name: str, subresource: str, body: Json
    ) -> Json:
        place = resource, namespace, name, f"/{subresource}"
        return trimmed({"metadata": {}} | await self._request("POST", *place, body=body))

    async def apply(
        self,
        resource: str,
        namespace: str,
        name: str,
        body: Json,
        by: str,
        *,
        with_managed_fields: bool = False,
    ) -> Json:
        place, query = (resource, namespace, name), {"fieldManager": by, "force": "true"}
        try:
            done = await self._request("PATCH", *place, query=query, body=body, content_type=_APPLY)
            return as_seen_by(by if with_managed_fields else "", done)
        except ApiError as error:
            if error.status == 500 and any(words in str(error) for words in _NOT_OF_SCHEMA):
                raise ApiError(str(error), status=422) from None  # The body is at fault.
            raise

    async def try_patch(
        self, resource: str, namespace: str, name: str, patch: Json, *, applied_by: str = ""
    ) -> Json:
        """A dry run of a merge patch, or of an apply. It returns the whole object."""
        query = {"dryRun": "All"} | (
            {"fieldManager": applied_by, "force": "true"} if applied_by else {}
        )
        form = _APPLY if applied_by else _MERGE
        place = resource, namespace, name
        return await self._request("PATCH", *place, query=query, body=patch, content_type=form)

    async def _request(
        self,
        method: str,
        resource: str,
        namespace: str,
        name: str | None = None,
        subresource: str = "",
        **options: Any,
    ) -> Json:
        """Discovery is asked only when the API server does not know the path."""
        path = self._path(resource, namespace, name)
        try:
            return await self._http.request(method, path + subresource, **options)
        except NotServed as error:
            api_version, _, plural = resource.rpartition("/")
            if plural not in (served := await self.served(api_version)):
                raise NotServed(
                    f"the API server does not serve {plural} in {api_version}: install their CRD, "
                    "or correct the kind's name, group or version"
                ) from None
            if (corrected := self._path(resource, namespace, name)) == path:
                actual = self.discovery.of(api_version.rpartition("/")[0], plural)
                if subresource and actual and actual.plural + subresource not in served:
                    raise ApiError(str(error), status=404) from None
                # The API server names an object that it misses, so this says nothing of one.
                why = (
                    f"{self.server} answered 404 for a path that it serves: is a proxy in between?"
                )
                raise ApiError(why, status=502) from None
        return await self._http.request(method, corrected + subresource, **options)

    def _path(self, resource: str, namespace: str, name: str | None = None) -> str:
        api_version, _, plural = resource.rpartition("/")
        if served := self.discovery.of(api_version.rpartition("/")[0], plural):
            plural, namespace = served.plural, namespace if served.namespaced else ""
            if served.namespaced and name and not namespace:
                raise PermanentError(f"say which namespace {name} is in", reason="NoNamespace")
        collection = _collection(api_version, namespace, plural)
        return collection if name is None else f"{collection}/{_segment(name)}"


def head_of_items(page: Json) -> Json:
    """The items of a list of a built-in kind do not say what they are."""
    return {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}


def as_seen_by(manager: str, found: Json) -> Json:
    """Trimmed, but for the fields that this manager has applied, if one is named."""
    document = trimmed(found)
    if manager:
        document["metadata"]["managedFields"] = managed_fields.applied_by(
            manager, found["metadata"]
        )
    return document


@lru_cache(maxsize=1024)
def _collection(api_version: str, namespace: str, plural: str) -> str:
    within = f"/namespaces/{_segment(namespace)}" if namespace else ""
    return f"{_prefix(api_version)}{within}/{_segment(plural)}"


def _segment(text: str) -> str:
    if _NEEDS_NO_QUOTING.fullmatch(text):
        return text
    if text in ("", ".", "..") or "/" in text:
        raise PermanentError(f"{text!r} cannot be a Kubernetes name", reason="InvalidName")
    return quote(text, safe="")


def _prefix(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"
