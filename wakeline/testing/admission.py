"""Waiting until an API server calls the webhooks that it was just told of.

It learns of a configuration a moment after storing it, and admits objects unchecked until then.
So a second configuration follows, which fails on one dry run. Once that takes effect, ours has too.
"""

import asyncio

from wakeline._internal.objects.documents import Json
from wakeline.errors import ApiError
from wakeline.kube.cluster import Cluster
from wakeline.runtime.webhooks import registration

_WITHIN = 60


async def until_in_effect(cluster: Cluster, configuration: Json, namespace: str) -> None:
    resource, ours = registration.resource_of(configuration["kind"]), configuration["webhooks"][0]
    name = f"{configuration['metadata']['name']}.probe"
    labels = {"wakeline/probe": configuration["kind"]}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    webhook = ours | {
        "name": name,
        "clientConfig": {"url": f"{ours['clientConfig']['url']}/nowhere"},
        "rules": [rule | {"operations": ["CREATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "objectSelector": {"matchLabels": labels},
    }
    probe = configuration | {"metadata": {"name": name}, "webhooks": [webhook]}
    made = await cluster.create(resource, "", probe)
    try:
        async with asyncio.timeout(_WITHIN):
            while not await _is_called(cluster, name, namespace, labels):
                await asyncio.sleep(0.05)
    finally:
        await cluster.delete(resource, "", name, made["metadata"]["uid"])


async def _is_called(cluster: Cluster, webhook: str, namespace: str, labels: Json) -> bool:
    body = {"metadata": {"name": "wakeline-probe", "labels": labels}}
    try:
        await cluster.create("v1/configmaps", namespace, body, dry_run=True)
    except ApiError as error:
        if webhook in str(error):
            return True
        raise
    return False
