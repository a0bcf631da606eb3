"""After `ensure`, a child is what server-side apply would have made it."""

import random
from datetime import UTC, datetime

import pytest

from tests.support.backends import Fulfilling
from tests.support.chores import Chore
from tests.support.servers import ControlPlane
from tests.support.waiting import until
from tests.system.test_own_controllers import AT, CONFIGMAPS, PAST, Crew
from wakeline import Context, Controller, Metadata, Resource
from wakeline._internal.calls.intents import Owner
from wakeline._internal.objects.documents import without_nulls
from wakeline._internal.reconciling import children
from wakeline._internal.reconciling.pending_changes import PendingChanges
from wakeline._internal.reconciling.scope import Scope
from wakeline.localstack.servers import ControllerManager
from wakeline_reconciler.execution.live_backend import LiveBackend
from wakeline_reconciler.execution.routes import Routes

Deployment = Resource.untyped("apps/v1", "Deployment")
Service = Resource.untyped("v1", "Service")
ConfigMap = Resource.untyped("v1", "ConfigMap")
LABELS = {"app": "a"}


def some(chance, *items):
    return chance.sample(items, chance.randrange(len(items) + 1))


def deployment(chance):
    container = {"name": "main", "image": chance.choice("ab"), "args": some(chance, "x", "y")}
    container["env"] = [
        {"name": each, "value": chance.choice(["", "1"])} for each in some(chance, "A", "B")
    ]
    container["env"] = container["env"] or None
    container["ports"] = [{"containerPort": each} for each in some(chance, 80, 81)]
    pod = {"containers": [container], "hostNetwork": False}
    pod["nodeSelector"] = chance.choice([None, {"disk": "ssd"}])
    spec = {"replicas": chance.choice([None, 0, 2]), "selector": {"matchLabels": LABELS}}
    return {"spec": spec | {"template": {"metadata": {"labels": LABELS}, "spec": pod}}}


def service(chance):
    ports = [{"name": f"p{each}", "port": each} for each in [80, *some(chance, 81, 82)]]
    return {"spec": {"selector": LABELS | dict.fromkeys(some(chance, "tier"), "x"), "ports": ports}}


def config(chance):
    return {"data": {key: chance.choice([None, "", "1"]) for key in some(chance, "a", "b")}}


def in_pod(**patch):
    return {"spec": {"template": {"spec": patch}}}


KINDS = {
    "deployment": (Deployment, deployment),
    "service": (Service, service),
    "configmap": (ConfigMap, config),
}
MEDDLING = {
    "deployment": [
        {"spec": {"replicas": 7}},
        in_pod(nodeSelector={"zone": "b"}),
        in_pod(containers=[{"name": "sidecar", "image": "s"}]),
        in_pod(containers=[{"name": "main", "args": ["z"], "env": [{"name": "C", "value": "3"}]}]),
        in_pod(containers=[{"name": "main", "env": None}]),
    ],
    "service": [
        {"spec": {"selector": {"oops": "x"}}},
        {"spec": {"ports": [{"name": "theirs", "port": 99}]}},
        {"spec": {"selector": None}},
    ],
    "configmap": [{"data": {"a": "theirs"}}, {"data": {"c": "theirs"}}, {"data": None}],
}
ANY_KIND = [{"metadata": {"labels": {"theirs": "1"}}}, {"metadata": {"annotations": None}}]


def comparable(document):
    names = {k: document["metadata"].get(k) for k in ("labels", "annotations", "ownerReferences")}
    return {k: v for k, v in document.items() if k != "status"} | {"metadata": names}


@pytest.mark.parametrize("name", KINDS)
async def test_after_ensure_an_apply_changes_nothing_and_at_rest_there_is_none(site, name):
    (kind, make), chance, owner = KINDS[name], random.Random(1), site.chores.create("owner")
    controller, path = Controller(Chore, owns=[kind]), kind.__kind__.path
    url = site.objects(kind.__kind__.api_version, kind.__kind__.name).path + "/a"

    parent = Owner(owner["apiVersion"], "Chore", site.name, "owner", owner["metadata"]["uid"])

    async with site.plane.connect() as cluster:

        async def ensure(child):
            """Returns whether it wrote."""
            backend = LiveBackend(controller, Routes(controller, cluster), lambda: None)
            scope = Scope(
                controller.facts(), Fulfilling(backend.send), "test", datetime.now(UTC), {}, {}
            )
            scope.pending = PendingChanges(Chore, owner, scope.backend)
            await Context(scope).ensure(child)
            return backend.acted

        for step in range(80):
            if step == 0 or chance.random() < 0.4:
                child = kind(metadata=Metadata(name="a"), **make(chance))
            else:
                patch = chance.choice(MEDDLING[name] + ANY_KIND)
                site.kube.call("PATCH", url, patch, "strategic-merge-patch")
            await ensure(child)
            ensured = site.kube.get(url)
            assert not await ensure(child), child

            body = children.to_apply(children.as_written(child, site.name), parent, "test")
            if name == "deployment" and child.spec["replicas"] is None:  # They stay as they are.
                body["spec"]["replicas"] = ensured["spec"]["replicas"]
            applied = await cluster.apply(
                path, site.name, "a", without_nulls(body), "wakeline-chore"
            )
            assert comparable(applied) == comparable(ensured)


def test_none_leaves_a_field_to_others(stack, plane):
    controller = Controller(Chore, owns=[Deployment])

    @controller.reconcile
    async def keep(chore, ctx):
        spec = deployment(random.Random(0))["spec"] | {"replicas": None}
        made = await ctx.ensure(Deployment(metadata=Metadata(name="a"), spec=spec))
        chore.status.done = made.spec["replicas"]

    stack.run(controller)
    stack.apply(
        {
            "apiVersion": "test.example.com/v1",
            "kind": "Chore",
            "metadata": {"name": "a"},
            "spec": {},
        }
    )
    stack.wait_for(Chore, "a", lambda chore: chore.status.done == 1)
    url = f"/apis/apps/v1/namespaces/{stack.namespace}/deployments/a"
    entries = plane.kube.get(url)["metadata"]["managedFields"]
    [ours] = (each["fieldsV1"]["f:spec"] for each in entries if each["operation"] == "Apply")
    assert "f:template" in ours and "f:replicas" not in ours

    plane.kube.kubectl("scale", "-n", stack.namespace, "deployment/a", "--replicas=7")
    stack.wait_for(Chore, "a", lambda chore: chore.status.done == 7)
    assert plane.kube.get(url)["spec"]["replicas"] == 7


def test_an_owner_that_is_deleted_in_the_foreground_waits_for_its_child(new_site, own, tmp_path):
    enforcing = ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"]
    site = new_site(plane=own(lambda: ControlPlane(tmp_path / "plane", enforcing)))
    Crew(site, AT)
    own(lambda: ControllerManager(tmp_path / "manager", site.plane.api))
    ats = site.objects(
        "cnat.programming-kubernetes.info/v1alpha1", "At", schedule=PAST, command="x"
    )
    pods = site.objects("v1", "Pod")
    ats.create("a")
    ats.reaches("a", phase="RUNNING")
    pods.edit("a-pod", {"finalizers": ["example.com/held"]})
    site.kube.call("DELETE", f"{ats.path}/a", {"propagationPolicy": "Foreground"})
    until(lambda: "deletionTimestamp" in pods.get("a-pod")["metadata"])
    assert pods.get("a-pod")["metadata"]["ownerReferences"][0]["blockOwnerDeletion"]
    assert ats.get("a")
    pods.edit("a-pod", {"finalizers": []})
    ats.gone("a")


def test_the_default_roles_of_two_operators_live_side_by_side(site):
    def may(verb, resource):
        plural, _, group = resource.partition(".")
        asked = {"user": f"system:serviceaccount:{site.name}:{site.name}-reconciler"}
        asked["resourceAttributes"] = {"verb": verb, "group": group, "resource": plural}
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return site.kube.create(reviews, {"spec": asked})["status"]["allowed"]

    places = [f"--{each}={site.name}" for each in ("installation", "home")]
    for controller in ("--controller=vm", AT, CONFIGMAPS):
        site.kube.kubectl(
            "apply", "-f-", input=site.command("manifests", controller, "--rbac", *places)
        )
    until(lambda: may("create", "secrets"))
    assert may("patch", "virtualmachines.cloudnative.tw") and may("create", "pods")
