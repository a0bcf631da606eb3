"""An author's own operator on a real API server: what it is told, and what it leaves whole."""

from typing import Any, Literal

import pytest

from tests.support.shop import Shop, config, controller, own_kind, shop
from tests.support.waiting import until
from wakeline import Denied, Metadata, Model, Resource, Status
from wakeline._internal.serving import crd
from wakeline.kinds import ConfigMap, Deployment, Node, Pod, Service, StatefulSet

SHOPS = "/apis/test.example.com/v1/namespaces/{}/shops"
CONFIGS = "/api/v1/namespaces/{}/configmaps"


@pytest.fixture
def kube(plane):
    return plane.kube


def reconciled(stack, manifest):
    """Applies it, and waits for a reconcile of that generation to succeed."""
    stack.apply(manifest)

    def is_done(found):
        return found.status.observed_generation == found.metadata.generation

    return stack.wait_for(Shop, manifest["metadata"]["name"], is_done, within=30)


def test_a_list_by_a_zero_value_finds_what_the_api_server_does(stack, kube, cleanup):
    async def reconcile(shop, ctx):
        pods = await ctx.list(Pod, namespace=shop.metadata.namespace, fields={"spec.nodeName": ""})
        nodes = await ctx.list(Node, fields={"spec.unschedulable": False})
        shop.status.found = [each.metadata.name for each in (*pods, *nodes)]

    for name, node in (("waiting", None), ("placed", "a")):
        spec = {"containers": [{"name": "c", "image": "i"}], "nodeName": node}
        body = {"metadata": {"name": name}, "spec": spec}
        kube.create(f"/api/v1/namespaces/{stack.namespace}/pods", body)
    for name, is_cordoned in ((stack.namespace, False), (f"{stack.namespace}-x", True)):
        body = {"metadata": {"name": name}, "spec": {"unschedulable": is_cordoned}}
        kube.create("/api/v1/nodes", body)
        cleanup.callback(kube.delete, f"/api/v1/nodes/{name}")
    stack.run(controller(reconcile, reads=[Pod, Node]))
    assert reconciled(stack, shop()).status.found == ["waiting", stack.namespace]


def test_ensure_stores_any_text(stack):
    odd = [*range(0x100), 0x2028, 0x2029, 0xD7FF, 0xFEFF, 0xFFFD, 0xFFFE, 0xFFFF, 0x1F600, 0x10FFFF]
    texts = {f"u{each:x}": f"a {chr(each)} b{chr(each)}" for each in odd}

    async def reconcile(shop, ctx):
        await ctx.ensure(config(**texts))

    stack.run(controller(reconcile, owns=[ConfigMap]))
    reconciled(stack, shop())
    assert stack.get(ConfigMap, "a").data == texts


def workload(kind, pod=None, **spec):
    labels = {"app": "a"}
    pod = {"containers": [{"name": "c", "image": "i"}]} | (pod or {})
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec |= {"selector": {"matchLabels": labels}, "template": template}
    return kind(metadata=Metadata(name="a"), spec=spec)


def service(**spec):
    return Service(metadata=Metadata(name="a"), spec={"ports": [{"port": 80}]} | spec)


def probed(**probe):
    return {"containers": [{"name": "c", "image": "i", "livenessProbe": probe}]}


TRANSITIONS = [
    (workload(Deployment, replicas=5), lambda x: x.replicas == 5),
    (workload(Deployment), lambda x: x.replicas == 5),  # An autoscaler is to take them over.
    (workload(Deployment, strategy={"type": "Recreate"}), lambda x: x.strategy.type == "Recreate"),
    (workload(Deployment), lambda x: x.strategy.type == "RollingUpdate" and x.replicas == 5),
    (workload(Deployment, {"serviceAccountName": "a"}), lambda x: x.template.spec.service_account),
    (workload(Deployment), lambda x: not x.template.spec.service_account_name),
    (workload(Deployment, {"serviceAccountName": "b"}), lambda x: x.template.spec.service_account),
    (workload(Deployment, probed(httpGet={"port": 1})), lambda x: x.template.spec.containers),
    (workload(Deployment, probed(tcpSocket={"port": 1})), lambda x: x.template.spec.containers),
    (workload(Deployment, {"volumes": [{"name": "v"}]}), lambda x: x.template.spec.volumes),
    (
        workload(Deployment, {"volumes": [{"name": "v", "configMap": {"name": "a"}}]}),
        lambda x: x.template.spec.volumes[0].empty_dir is None,
    ),
    (
        workload(Deployment, {"volumes": [{"name": "v", "secret": {"secretName": "a"}}]}),
        lambda x: x.template.spec.volumes[0].config_map is None,
    ),
    (workload(Deployment), lambda x: not x.template.spec.volumes),
    (workload(StatefulSet, replicas=3), lambda x: x.update_strategy.type == "RollingUpdate"),
    (workload(StatefulSet, updateStrategy={"type": "OnDelete"}), lambda x: x.replicas == 3),
    (service(type="LoadBalancer", externalTrafficPolicy="Local"), lambda x: x.ports[0].node_port),
    (service(), lambda x: x.type == "ClusterIP" and not x.ports[0].node_port),
    (service(sessionAffinity="ClientIP"), lambda x: x.session_affinity_config),
    (service(), lambda x: not x.session_affinity_config),
    (service(type="ExternalName", externalName="a.example.com"), lambda x: not x.cluster_ip),
]


def test_ensure_falls_into_no_trap_of_server_side_apply(stack):
    async def reconcile(shop, ctx):
        await ctx.ensure(TRANSITIONS[shop.spec.replicas][0])

    stack.run(controller(reconcile, owns=[Deployment, StatefulSet, Service]))
    for number, (child, holds) in enumerate(TRANSITIONS):
        reconciled(stack, shop(replicas=number))
        assert holds(stack.get(type(child), "a").spec), number


def test_a_child_is_still_one_without_its_labels_and_after_a_restore(stack, kube):
    async def reconcile(shop, ctx):
        await ctx.ensure(config("named", text=shop.spec.text))
        if len(await ctx.children(ConfigMap)) < 2:
            await ctx.create(ConfigMap(metadata=Metadata(generate_name="made-")))

    configs, shops = CONFIGS.format(stack.namespace), SHOPS.format(stack.namespace)
    stack.run(controller(reconcile, owns=[ConfigMap]))
    reconciled(stack, shop())
    made, named = kube.get(configs)["items"]
    path = f"{configs}/{made['metadata']['name']}"
    kube.patch(path, {"metadata": {"labels": None}})
    reconciled(stack, shop(text="later"))
    until(lambda: kube.get(path)["metadata"].get("labels"))
    assert len(kube.get(configs)["items"]) == 2

    kube.delete(f"{shops}/a")
    kube.delete(f"{configs}/named")
    kept = ("name", "labels", "annotations", "ownerReferences")  # As a backup tool restores it.
    kube.create(configs, named | {"metadata": {each: named["metadata"][each] for each in kept}})
    owner = reconciled(stack, shop(text="restored"))
    child = stack.get(ConfigMap, "named")
    assert child.data == {"text": "restored"} and child.is_owned_by(owner)


def test_someone_elses_kind_is_listed_whatever_it_holds(stack, kube):
    class Loose(Model):
        mode: str
        port: Any = None

    class Known(Model):
        mode: Literal["old"]
        port: int | None = None

    theirs = own_kind(spec=Loose)
    kube.install(crd.definition(theirs))

    class Shop(Resource, group=theirs.__kind__.group, version="v1", external=True):
        spec: Known

    for name, spec in {"a": {"mode": "old"}, "b": {"mode": "new", "port": "http"}}.items():
        body = shop(name, **spec) | {"apiVersion": theirs.__kind__.api_version}
        kube.create(f"/apis/{body['apiVersion']}/namespaces/{stack.namespace}/shops", body)

    async def reconcile(shop, ctx):
        shop.status.found = [each.spec.mode for each in await ctx.list(Shop)]

    stack.run(controller(reconcile, reads=[Shop]))
    assert reconciled(stack, shop()).status.found == ["old", "new"]


def test_two_controllers_of_one_kind_each_show_their_own_failure(stack):
    async def succeed(shop, ctx):
        ctx.set_condition("Ready", True, "Done")

    async def fail(shop, ctx):
        shop.spec.text or {}["bucket"]

    def said(found):
        return {each.type: (each.status, each.message) for each in found.status.conditions}

    stack.run(controller(succeed), controller(fail, name="backup"))
    stack.apply(shop())
    failed = said(stack.wait_for(Shop, "a", lambda x: "backup.wakeline/Failed" in said(x)))
    assert failed["Ready"][0] == "False" and "(controller backup)" in failed["Ready"][1]
    stack.apply(shop(text="mended"))
    stack.wait_for(Shop, "a", lambda x: said(x) == {"Ready": ("True", "")})


def test_a_validator_sees_scaling_too(stack, kube):
    def validate(scaled, old):
        if old and scaled.spec.replicas < old.spec.replicas:
            raise Denied("cannot shrink")

    (checked := controller()).validate(validate)
    stack.run(checked)
    stack.apply(shop(replicas=5))
    scale = ["scale", "-n", stack.namespace, "shops.test.example.com", "a"]
    assert "cannot shrink" in kube.kubectl(*scale, "--replicas=1", check=False)
    kube.kubectl(*scale, "--replicas=6")


OPEN = """
from wakeline import Controller, Model, Resource, Status

class ShopSpec(Model):
    size: int = 0

class Shop(Resource, group="{}", version="v1"):
    spec: ShopSpec
    status: Status

shops = Controller(Shop)

@shops.reconcile
async def reconcile(shop, ctx):
    pass
"""


def test_install_refuses_to_drop_the_stored_fields_of_an_open_schema(site):
    kind = own_kind(spec=dict[str, Any], status=Status)
    definition, group = crd.definition(kind), kind.__kind__.group
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = anything
    site.kube.install(definition)
    (shops := site.objects(f"{group}/v1", "Shop")).create("a", size=1, backupTarget="s3")
    (file := site.folder / "shops.py").write_text(OPEN.format(group))

    refusal = site.command("install", f"--controller={file}", check=False)
    assert "spec.backupTarget" in refusal and "--drop-fields" in refusal
    assert shops.get("a")["spec"]["backupTarget"] == "s3"
    shops.edit("a", backupTarget=None)
    site.command("install", f"--controller={file}")
