"""What a cluster needs before controllers can run on it: CRDs, roles and policies."""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from contextlib import aclosing
from typing import Any

import yaml

from wakeline._internal import crd
from wakeline._internal.documents import Json
from wakeline._internal.identity import about
from wakeline.controller import Controller
from wakeline.errors import ApiError, Conflict, SetupError
from wakeline.kube import permissions, readiness
from wakeline.kube.cluster import Cluster
from wakeline.kube.clusters import Contexts
from wakeline.resource import Resource
from wakeline.runtime import finalizer_policy
from wakeline.runtime.built_in import is_vm
from wakeline.runtime.options import ClusterOptions

_CRDS = "apiextensions.k8s.io/v1/customresourcedefinitions"
_SERVED_WITHIN = 30
_APPLY_TRIES = 10
_SCHEMA_KNOWN_WITHIN = 7
"""Policies learn of a new CRD every 5 s. Until then, one would make each creation fail."""


def crds(controllers: Sequence[Controller[Any]]) -> list[Json]:
    return [crd.definition(resource) for resource in _custom_resources(controllers)]


def rbac(
    controllers: Sequence[Controller[Any]],
    *,
    installation: str,
    namespace: str,
    home: str,
    lease_lock_name: str | None = None,
) -> list[Json]:
    """Each controller has roles of its own, so that those of one operator replace no other's."""
    watcher, worker = f"{installation}-watcher", f"{installation}-reconciler"
    electing = permissions.for_election(home, lease_lock_name or watcher)
    documents = []
    for each in controllers:
        suffix = "" if is_vm(each) else f":{home}:{each.name}.{each.kind.group or 'core'}"
        watching = permissions.for_watcher(each, namespace) + electing
        working = permissions.for_worker(each, namespace)
        documents += permissions.roles(watcher + suffix, watcher, home, watching)
        documents += permissions.roles(worker + suffix, worker, home, working)
    return documents


def api_export(controllers: Sequence[Controller[Any]], name: str) -> list[Json]:
    """What takes the CRDs' place under kcp."""
    schemas = [_resource_schema(each["spec"]) for each in crds(controllers)]
    exported: list[Json] = [
        {"group": s["spec"]["group"], "name": s["spec"]["names"]["plural"]}
        | {"schema": s["metadata"]["name"], "storage": {"crd": {}}}
        for s in schemas
    ]
    claims: dict[tuple[str, str], set[str]] = {}
    for controller in controllers:
        for each in permissions.for_watcher(controller) + permissions.for_worker(controller):
            if not each.name and "/" not in each.resource:
                claims.setdefault((each.group, each.resource), set()).add(each.verb)
        for kind in (each.__kind__ for each in controller.may_get):  # A binding may reject these.
            claims.setdefault((kind.group, kind.plural), set()).add("get")
    for each_own in exported:
        del claims[each_own["group"], each_own["name"]]
    claimed = [{"group": g, "resource": r, "verbs": sorted(v)} for (g, r), v in claims.items()]
    export = {"apiVersion": "apis.kcp.io/v1alpha2", "kind": "APIExport", "metadata": {"name": name}}
    return [*schemas, export | {"spec": {"resources": exported, "permissionClaims": claimed}}]


def _resource_schema(spec: Json) -> Json:
    """It can never be changed, so its name comes from its contents."""
    versions = [each | {"schema": each["schema"]["openAPIV3Schema"]} for each in spec["versions"]]
    digest = hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()[:8]
    return {
        "apiVersion": "apis.kcp.io/v1alpha1",
        "kind": "APIResourceSchema",
        "metadata": {"name": f"v{digest}.{spec['names']['plural']}.{spec['group']}"},
        "spec": spec | {"versions": versions},
    }


def render(documents: list[Json], output: str) -> str:
    if output == "json":
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": documents}, indent=2) + "\n"
    unshared = json.loads(json.dumps(documents))  # YAML would write shared parts as anchors.
    return yaml.safe_dump_all(unshared, sort_keys=False)


def install(where: ClusterOptions, controllers: Sequence[Controller[Any]]) -> list[str]:
    """Returns the CRDs' names, once they are served."""

    async def install_all() -> list[str]:
        async with aclosing(Contexts(where.kubeconfig, where.contexts)) as clusters:
            return [
                about(name, cluster.name)
                for cluster in clusters.homes
                for name in await install_on(cluster, controllers)
            ]

    return asyncio.run(install_all())


def install_finalizer_policy(
    where: ClusterOptions, controllers: Sequence[Controller[Any]], **scope: str
) -> list[str]:
    """Returns the policies' names. `scope` is as `finalizer_policy.documents` takes it."""

    async def install_all() -> list[str]:
        async with aclosing(Contexts(where.kubeconfig, where.contexts)) as clusters:
            return [
                about(name, cluster.name)
                for cluster in clusters.homes
                for name in await _install_policy(cluster, controllers, scope)
            ]

    return asyncio.run(install_all())


async def install_on(cluster: Cluster, controllers: Sequence[Controller[Any]]) -> list[str]:
    return [await _install(cluster, each) for each in _custom_resources(controllers)]


async def _install(cluster: Cluster, resource: type[Resource]) -> str:
    name = str(resource.__kind__)
    try:
        await _apply(cluster, name, crd.definition(resource))
    except ApiError as error:
        raise _refused(name, error) from None
    for _ in range(_SERVED_WITHIN * 10):
        try:
            await readiness.require_served(cluster, resource)
        except ApiError:
            await asyncio.sleep(0.1)
        else:
            return name
    raise SetupError(f"{name} is applied, but not served: see `kubectl describe crd {name}`")


async def _apply(cluster: Cluster, name: str, wanted: Json) -> None:
    """The API server's own controllers write to a new CRD for a moment, which can conflict."""
    for tries_left in reversed(range(_APPLY_TRIES)):
        installed = await cluster.get(_CRDS, "", name)
        body = crd.over(installed, wanted) if installed else wanted
        try:
            await cluster.apply(_CRDS, "", name, body, by="wakeline")
            return
        except Conflict:
            if not tries_left:
                raise


async def _install_policy(
    cluster: Cluster, controllers: Sequence[Controller[Any]], scope: dict[str, str]
) -> list[str]:
    version = await _policy_version(cluster)
    documents = finalizer_policy.documents(controllers, version, **scope)
    has_waited = False
    for document in documents:
        resource = f"{document['apiVersion']}/{finalizer_policy.PLURALS[document['kind']]}"
        name = document["metadata"]["name"]
        try:
            if not (has_waited or await cluster.get(resource, "", name)):
                await asyncio.sleep(_SCHEMA_KNOWN_WITHIN)
                has_waited = True
            await cluster.apply(resource, "", name, document, by="wakeline")
        except ApiError as error:
            raise _refused(f"the policy {name}", error) from None
    return list(dict.fromkeys(each["metadata"]["name"] for each in documents))


async def _policy_version(cluster: Cluster) -> str:
    for version in finalizer_policy.VERSIONS:
        served = await cluster.served(f"{finalizer_policy.GROUP}/{version}")
        if served.issuperset(finalizer_policy.PLURALS.values()):
            return version
    raise SetupError(
        f"{about('this API server', cluster.name)} has no MutatingAdmissionPolicy, so the workers "
        "add the finalizer themselves. Leave out --finalizer-policy, or use Kubernetes 1.36. "
        "1.34 and 1.35 need --feature-gates=MutatingAdmissionPolicy=true and "
        f"--runtime-config={finalizer_policy.GROUP}/v1beta1=true"
    )


def _refused(what: str, error: ApiError) -> SetupError:
    hint = ". Run this as a cluster administrator" if error.status == 403 else ""
    return SetupError(f"cannot install {what}: {error}{hint}")


def _custom_resources(controllers: Sequence[Controller[Any]]) -> list[type[Resource]]:
    kinds = {each.__kind__: each for c in controllers for each in c.resources.values()}
    kinds |= {each.kind: each.resource for each in controllers}
    return [each for each in kinds.values() if not each.__external__]
