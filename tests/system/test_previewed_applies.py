"""A preview says of each child what the takeover then does to it."""

import asyncio
from contextlib import AsyncExitStack
from copy import deepcopy

from tests.support import webapps
from tests.support.webapps import WebApp
from wakeline import Controller, kinds
from wakeline._internal.objects.documents import changes, patched
from wakeline.replay.diffs import show
from wakeline.takeover.preview import Preview
from wakeline.takeover.snapshot import Snapshot


def in_pod(**fields):
    return {"spec": {"template": {"spec": fields}}}


def in_container(**fields):
    return in_pod(containers=[{"name": "main", "image": "app:1", **fields}])


RECREATE = {"spec": {"strategy": {"type": "Recreate"}}}
FROM_A_SECRET = {"secretKeyRef": {"name": "a", "key": "b"}}
EDITS = {
    "same": ("Deployment", {}, {}),
    "account": ("Deployment", {}, in_pod(serviceAccountName=None)),
    "selector": ("Deployment", in_pod(nodeSelector={"a": "b"}), RECREATE),
    "smaller-selector": (
        "Deployment",
        in_pod(nodeSelector={"a": "b", "c": "d"}),
        in_pod(nodeSelector={"a": "b"}),
    ),
    "env": (
        "Deployment",
        in_container(env=[{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]),
        in_container(env=[{"name": "C", "value": "3"}, {"name": "A", "valueFrom": FROM_A_SECRET}]),
    ),
    "probe": (
        "Deployment",
        in_container(readinessProbe={"httpGet": {"port": 80}}),
        in_container(readinessProbe={"tcpSocket": {"port": 80}}),
    ),
    "renamed": ("Deployment", {}, in_container(name="other")),
    "port": (
        "Service",
        {"spec": {"type": "ClusterIP", "ports": [{"name": "h", "port": 80}]}},
        {"spec": {"type": "ClusterIP", "ports": [{"name": "h", "port": 81}]}},
    ),
}


def child(name, which):
    kind, *edits = EDITS[name]
    return patched(deepcopy(webapps.children(name, "app:1", "")[kind]), edits[which])


def test_the_previewed_changes_are_the_real_ones(cleanup, stack, plane):
    controller = Controller(WebApp, owns=[kinds.Deployment, kinds.Service])
    controller.takes_over(field_managers=["earlier"])

    @controller.reconcile
    async def reconcile(app, ctx):
        wanted = child(app.metadata.name, which=1)
        await ctx.ensure(getattr(kinds, wanted["kind"]).model_validate(wanted))

    plane.kube.install(webapps.CRD)
    cleanup.callback(plane.kube.uninstall, webapps.CRD)
    paths = {}
    for name, (kind, *_) in EDITS.items():
        head = {"apiVersion": f"{webapps.GROUP}/v1", "kind": "WebApp"}
        app = head | {"metadata": {"name": name}, "spec": {"image": "app:1"}}
        home = f"namespaces/{stack.namespace}"
        uid = plane.kube.create(f"/apis/{head['apiVersion']}/{home}/webapps", app)["metadata"][
            "uid"
        ]
        owner = head | {"name": name, "uid": uid, "controller": True}
        path = (
            f"/api/v1/{home}/services" if kind == "Service" else f"/apis/apps/v1/{home}/deployments"
        )
        made = patched(child(name, which=0), {"metadata": {"ownerReferences": [owner]}})
        plane.kube.create(f"{path}?fieldManager=earlier", made)
        paths[name] = f"{path}/{name}"

    async def preview():
        async with plane.connect() as cluster, AsyncExitStack() as cleanup:
            looking = Preview(controller, Snapshot(cluster, stack.namespace), "a", cleanup)
            return {each.key.name: each async for each in looking.objects("")}

    previewed = asyncio.run(preview())
    before = {name: plane.kube.get(path)["spec"] for name, path in paths.items()}
    stack.run(controller)
    for name, path in paths.items():
        stack.wait_for(WebApp, name, lambda app: app.status.observed_generation)
        after, said = plane.kube.get(path)["spec"], previewed[name]
        really = [
            f"  {x}: {show(old)} -> {show(new)}"
            for x, old, new in changes(before[name], after, "spec")
        ]
        assert [each for each in said.actions if each.startswith("  spec")] == really, name
        assert said.restarts == (before[name].get("template") != after.get("template"))
        assert bool(really) == (name != "same") and not (said.failure or said.unknown)
