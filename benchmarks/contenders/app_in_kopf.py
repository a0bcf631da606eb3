"""The ordinary operator in kopf, tuned as `with_kopf.py` is. kopf brings no client for children."""

from typing import Any

import aiohttp
import kopf

from benchmarks.contenders import apps

APPS = (apps.GROUP, apps.VERSION, apps.PLURAL)
OURS = {"app.kubernetes.io/managed-by": "bench"}
_APPLY = {"Content-Type": "application/apply-patch+yaml"}
_MERGE = {"Content-Type": "application/merge-patch+json"}
sessions: list[aiohttp.ClientSession] = []


@kopf.on.startup()
async def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
    settings.posting.enabled = False
    settings.persistence.progress_storage = kopf.StatusProgressStorage()
    settings.persistence.diffbase_storage = kopf.StatusDiffBaseStorage()


@kopf.on.login()
async def log_in(**arguments: Any) -> Any:
    found = kopf.login_with_kubeconfig(**arguments)
    connector = aiohttp.TCPConnector(limit=35, ssl=found.as_ssl_context())
    headers = found.as_http_headers()
    sessions.append(aiohttp.ClientSession(found.server, connector=connector, headers=headers))
    return kopf.AiohttpSession(server=found.server, aiohttp_session=sessions[-1])


async def apply(api_version: str, kind: str, name: str, **parts: Any) -> Any:
    child = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **parts}
    kopf.adopt(child)
    kopf.label(child, OURS)
    root = "apis" if "/" in api_version else "api"
    path = f"/{root}/{api_version}/namespaces/{child['metadata']['namespace']}/{kind.lower()}s"
    url = f"{path}/{name}?fieldManager=bench&force=true"
    async with sessions[-1].patch(url, json=child, headers=_APPLY) as answer:
        answer.raise_for_status()
        return await answer.json()


@kopf.on.resume(*APPS)
@kopf.on.create(*APPS)
@kopf.on.update(*APPS)
async def reconcile(name: str, spec: Any, meta: Any, patch: kopf.Patch, **_: Any) -> None:
    await apply("v1", "Secret", name, stringData={"DSN": apps.dsn(name)})
    deployment = await apply("apps/v1", "Deployment", name, spec=apps.deployment_spec(name, spec))
    await apply("v1", "Service", name, spec=apps.service_spec(name))
    patch.status["readyReplicas"] = deployment["status"].get("readyReplicas", 0)
    patch.status["endpoint"] = f"{name}:{apps.PORT}"
    patch.status["observedGeneration"] = meta["generation"]


@kopf.on.event("apps", "v1", "deployments", labels=OURS)
async def report(name: str, namespace: str, status: Any, type: str | None, **_: Any) -> None:
    """kopf does not follow children, so this carries a Deployment's status to its owner."""
    if type == "MODIFIED" and "readyReplicas" in status:
        url = (
            f"/apis/{apps.GROUP}/{apps.VERSION}/namespaces/{namespace}/{apps.PLURAL}/{name}/status"
        )
        ready = {"status": {"readyReplicas": status["readyReplicas"]}}
        async with sessions[-1].patch(url, json=ready, headers=_MERGE) as answer:
            answer.raise_for_status()
