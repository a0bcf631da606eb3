"""Applying CRDs, webhook configurations and policies to a cluster."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import about
from wakeline._internal.serving import crd
from wakeline.controller import Controller
from wakeline.errors import ApiError, Conflict, SetupError
from wakeline.kube import readiness
from wakeline.kube.cluster import Cluster
from wakeline.kube.clusters import Contexts
from wakeline.resource import Resource
from wakeline.runtime import definitions, finalizer_policy, stored_versions
from wakeline.runtime.options import ClusterOptions
from wakeline.runtime.webhooks import registration
from wakeline.runtime.webhooks.registration import CRDS, Address

_SERVED_WITHIN = 30
_APPLY_TRIES = 10
_FIELDS_SHOWN = 20
_SCHEMA_KNOWN_WITHIN = 7
"""Policies learn of a new CRD every 5 s. Until then, one would make each creation fail."""


def install(
    where: ClusterOptions,
    controllers: Sequence[Controller[Any]],
    address: Address | None = None,
    *,
    drop_fields: bool = False,
    **scope: str,
) -> list[str]:
    """Returns the names of what it applied, once the CRDs are served."""
    return _on_each(
        where, lambda x: install_on(x, controllers, address, drop_fields=drop_fields, **scope)
    )


def install_finalizer_policy(
    where: ClusterOptions, controllers: Sequence[Controller[Any]], **scope: str
) -> list[str]:
    """Returns the policies' names. `scope` is as `finalizer_policy.documents` takes it."""
    return _on_each(where, partial(_install_policy, controllers=controllers, scope=scope))


def upgrade_storage(where: ClusterOptions, controllers: Sequence[Controller[Any]]) -> list[str]:
    """Returns a line for each kind."""
    ours = {each.kind: each for each in controllers if not each.resource.__external__}

    async def upgrade(cluster: Cluster) -> list[str]:
        return [
            f"{await stored_versions.upgrade(cluster, each)} {kind} are stored as {kind.version}"
            for kind, each in ours.items()
        ]

    return _on_each(where, upgrade)


async def install_on(
    cluster: Cluster,
    controllers: Sequence[Controller[Any]],
    address: Address | None = None,
    *,
    namespace: str = "",
    selector: str = "",
    drop_fields: bool = False,
) -> list[str]:
    """Without `address`, each webhook stays registered as it is."""
    resources = definitions.custom_resources(controllers)
    wanted = definitions.crds(controllers, address)
    controlled, names = {each.kind for each in controllers}, []
    for resource, document in zip(resources, wanted, strict=True):
        if resource.__kind__ not in controlled:  # Its own controller knows its other versions.
            installed = await _installed(cluster, document)
            if installed and crd.has_declared_versions(installed):
                continue
        names.append(await _install(cluster, resource, document, drop_fields))
    if address:
        if any(each.has_reading_webhook for each in controllers):
            address = replace(address, cluster_id=await cluster.identity())
        documents = registration.configurations(
            controllers, address, namespace=namespace, selector=selector
        )
        await remove_webhooks(cluster, controllers, address.installation, keep=documents)
        for each in documents:
            path, name = registration.resource_of(each["kind"]), each["metadata"]["name"]
            try:
                await cluster.apply(path, "", name, each, by="wakeline")
            except ApiError as error:
                raise _refused(f"the webhook {name}", error) from None
            names.append(f"the webhook {each['webhooks'][0]['name']}")
    return names


async def remove_webhooks(
    cluster: Cluster,
    controllers: Sequence[Controller[Any]],
    installation: str,
    keep: Sequence[Json] = (),
) -> None:
    """One that nobody serves would refuse every object."""
    kept = {(each["kind"], each["metadata"]["name"]) for each in keep}
    for controller in controllers:
        name = registration.configuration_name(controller, installation)
        for kind in registration.CONFIGURATIONS.values():
            resource = registration.resource_of(kind)
            if (kind, name) not in kept and (found := await cluster.get(resource, "", name)):
                await cluster.delete(resource, "", name, found["metadata"]["uid"])


def _on_each(where: ClusterOptions, work: Callable[[Cluster], Awaitable[list[str]]]) -> list[str]:
    async def on_all() -> list[str]:
        async with aclosing(Contexts(where.kubeconfig, where.contexts)) as clusters:
            return [
                about(line, cluster.name)
                for cluster in clusters.homes
                for line in await work(cluster)
            ]

    return asyncio.run(on_all())


async def _installed(cluster: Cluster, wanted: Json) -> Json | None:
    name = wanted["metadata"]["name"]
    try:
        return await cluster.get(CRDS, "", name)
    except ApiError as error:
        raise _refused(name, error) from None


async def _install(
    cluster: Cluster, resource: type[Resource], wanted: Json, drop_fields: bool
) -> str:
    name = str(resource.__kind__)
    try:
        await _apply(cluster, name, wanted, drop_fields)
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


async def _apply(cluster: Cluster, name: str, wanted: Json, drop_fields: bool) -> None:
    """The API server's own controllers write to a new CRD for a moment, which can conflict."""
    for tries_left in reversed(range(_APPLY_TRIES)):
        installed = await cluster.get(CRDS, "", name)
        body = crd.over(installed, wanted)
        if installed and not drop_fields:
            await require_nothing_dropped(cluster, installed, body)
        try:
            if installed and crd.ends_conversion(installed, wanted):
                # The workers own its caBundle, so an apply would leave half a webhook behind.
                ended = {"spec": {"conversion": {"strategy": "None", "webhook": None}}}
                await cluster.patch(CRDS, "", name, ended)
                continue
            await cluster.apply(CRDS, "", name, body, by="wakeline")
            return
        except Conflict:
            if not tries_left:
                raise


async def require_nothing_dropped(cluster: Cluster, installed: Json, body: Json) -> None:
    spec, dropped = installed["spec"], Counter[str]()
    for version, schema in crd.narrowed(installed, body).items():
        async for page in cluster.pages(f"{spec['group']}/{version}/{spec['names']['plural']}"):
            for each in page["items"] or ():
                dropped.update(set(crd.dropped_fields(each, schema)))
    if dropped:
        shown = [f"{path} (in {count})" for path, count in sorted(dropped.items())[:_FIELDS_SHOWN]]
        more = f" and {len(dropped) - len(shown)} more" * (len(dropped) > len(shown))
        raise SetupError(
            f"objects of {installed['metadata']['name']} have fields that the model lacks, and "
            f"would lose them: {', '.join(shown)}{more}. Add those to the model, as "
            "`dict[str, Any]` if their shape is free. Or pass --drop-fields, to lose them"
        )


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
