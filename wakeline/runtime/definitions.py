"""What a cluster needs before controllers can run on it: CRDs and roles. No I/O."""

import hashlib
import json  # noqa: TID251 (Objects are named by a hash of its spelling.)
from collections.abc import Sequence
from typing import Any

import yaml

from wakeline._internal.objects.documents import Json, clone
from wakeline._internal.serving import conversion, crd
from wakeline._internal.support.terminal import as_json
from wakeline.controller import Controller
from wakeline.errors import SetupError
from wakeline.kube import permissions
from wakeline.resource import Resource
from wakeline.runtime.options import lease_name
from wakeline.runtime.webhooks import registration


def crds(
    controllers: Sequence[Controller[Any]], address: registration.Address | None = None
) -> list[Json]:
    """Without `address`, a conversion webhook is left without one."""
    versioned = {each.kind: each for each in controllers if each.versions}
    taken_over = {each.kind for each in controllers if each.predecessor}
    documents = []
    for resource in custom_resources(controllers):
        controller = versioned.get(resource.__kind__)
        document = crd.definition(resource, controller.versions if controller else ())
        if resource.__kind__ in taken_over:
            document = crd.with_open_status(document)
        if controller and conversion.needs_webhook(controller):
            webhook: Json = {"conversionReviewVersions": ["v1"]}
            if address:
                webhook["clientConfig"] = address.client_config("convert", controller)
            document["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        documents.append(document)
    return documents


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
    electing = permissions.for_election(home, lease_name(lease_lock_name, installation))
    documents = []
    for each in controllers:
        suffix = f":{home}:{each.name}.{each.kind.group or 'core'}"
        watching = permissions.for_watcher(each, namespace) + electing
        working = permissions.for_worker(each, namespace)
        working += registration.permissions(each, installation, home)
        documents += permissions.roles(watcher + suffix, watcher, home, watching)
        documents += permissions.roles(worker + suffix, worker, home, working)
    return documents


def api_export(controllers: Sequence[Controller[Any]], name: str) -> list[Json]:
    """What takes the CRDs' place under kcp."""
    if hooked := next(filter(registration.actions, controllers), None):
        raise SetupError(f"{hooked.name} has webhooks, which are not served under kcp")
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
    # Unlike a CRD, it is given no default for this.
    spec = spec | {"names": {"listKind": f"{spec['names']['kind']}List"} | spec["names"]}
    digest = hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()[:8]
    return {
        "apiVersion": "apis.kcp.io/v1alpha1",
        "kind": "APIResourceSchema",
        "metadata": {"name": f"v{digest}.{spec['names']['plural']}.{spec['group']}"},
        "spec": spec | {"versions": versions},
    }


def render(documents: list[Json], output: str) -> str:
    if output == "json":
        return (
            as_json({"apiVersion": "v1", "kind": "List", "items": documents}, indented=True) + "\n"
        )
    unshared = clone(documents)  # YAML would write shared parts as anchors.
    return yaml.safe_dump_all(unshared, sort_keys=False)


def custom_resources(controllers: Sequence[Controller[Any]]) -> list[type[Resource]]:
    kinds = {each.__kind__: each for c in controllers for each in c.resources.values()}
    kinds |= {each.kind: each.resource for each in controllers}
    requests = {each for c in controllers for each in c.requests}
    own = [each for each in kinds.values() if not each.__external__]
    return sorted(own, key=lambda each: each in requests)  # After the kind that they are about.
