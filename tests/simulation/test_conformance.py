"""The in-memory API and a real API server, held to the same expectations."""

import secrets
import time

import pytest

from tests.support.waiting import eventually
from wakeline import ApiError, Conflict
from wakeline.controllers.vm import VirtualMachine
from wakeline.kinds import ConfigMap, Deployment, Pod, Secret
from wakeline.localstack.servers import ControllerManager
from wakeline.simulation.apiserver.cluster import MemoryCluster

VMS = VirtualMachine.__kind__.path


class Api:
    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace

    def __getattr__(self, verb):
        return lambda *args: getattr(self.cluster, verb)(VMS, self.namespace, *args)


@pytest.fixture(params=["memory", "real"])
def real(request):
    return request.getfixturevalue("plane") if request.param == "real" else None


@pytest.fixture
async def api(real):
    namespace = f"t{secrets.token_hex(4)}"
    if real is None:
        kinds = VirtualMachine, Deployment, ConfigMap, Secret, Pod
        served = {each.__kind__.path: each for each in kinds}
        (cluster := MemoryCluster("default", served, time.time)).add_namespace(namespace)
        yield Api(cluster, namespace)
    else:
        async with real.connect() as cluster:
            await cluster.create("v1/namespaces", "", {"metadata": {"name": namespace}})
            yield Api(cluster, namespace)


def vm(name="a", spec=None, **metadata):
    spec = {"resource": {"cpu": 1, "memory": "1G"}} | (spec or {})
    head = {"apiVersion": "cloudnative.tw/v1alpha1", "kind": "VirtualMachine"}
    return head | {"metadata": {"name": name, **metadata}, "spec": spec}


async def test_create_fills_defaults_ignores_status_and_refuses_a_second(api):
    made = await api.create(vm(spec={"env": [{"name": "A"}]}) | {"status": {"phase": "Active"}})
    assert (made["status"], made["spec"]["env"]) == (
        {"phase": "Creating"},
        [{"name": "A", "value": ""}],
    )
    assert made["metadata"]["generation"] == 1 and await api.get("a") == made
    with pytest.raises(Conflict):
        await api.create(vm())


async def test_only_the_spec_moves_the_generation_and_each_verb_keeps_to_its_part(api):
    await api.create(vm())
    both = {"spec": {"image": "b"}, "status": {"phase": "Failed"}}
    labelled = await api.patch("a", {"metadata": {"labels": {"a": "b"}}})
    reported = await api.patch_status("a", both)
    assert (reported["spec"], reported["status"]["phase"]) == (labelled["spec"], "Failed")
    edited = await api.patch("a", both | {"status": {"phase": "Active"}})
    assert (edited["spec"]["image"], edited["status"]["phase"]) == ("b", "Failed")
    assert [each["metadata"]["generation"] for each in (labelled, reported, edited)] == [1, 1, 2]


async def test_a_write_that_changes_nothing_keeps_the_version_and_a_stale_one_conflicts(api):
    await api.create(vm())
    # A real server stores the status's default with the next write, whatever that changes.
    version = (await api.patch("a", {}))["metadata"]["resourceVersion"]
    edit = {"metadata": {"resourceVersion": version}, "spec": {"image": None}}
    assert (await api.patch("a", edit))["metadata"]["resourceVersion"] == version
    await api.patch("a", {"spec": {"image": "b"}})
    for write in (api.patch, api.patch_status):
        with pytest.raises(Conflict):
            await write("a", edit)
        with pytest.raises(ApiError) as raised:
            await write("absent", edit)
        assert raised.value.status == 404


async def test_a_finalizer_holds_a_deletion_and_no_new_one_can_join(api):
    uid = (await api.create(vm(finalizers=["example.com/a"])))["metadata"]["uid"]
    await api.delete("a", "another-uid")
    assert "deletionTimestamp" not in (await api.get("a"))["metadata"]
    await api.delete("a", uid)
    held = (await api.get("a"))["metadata"]
    assert held["deletionTimestamp"] and held["generation"] == 2
    with pytest.raises(ApiError) as raised:
        await api.patch("a", {"metadata": {"finalizers": ["example.com/a", "example.com/b"]}})
    assert raised.value.status == 422
    await api.patch("a", {"metadata": {"finalizers": []}})
    assert await api.get("a") is None
    await api.delete("a", uid)
    assert (await api.create(vm()))["metadata"]["uid"] != uid


async def test_lists_are_by_name_and_narrowed_by_labels(api):
    for name, tier in (("b", "x"), ("a", "x"), ("c", "y")):
        await api.create(vm(name, labels={"tier": tier}))
    assert await api.list_objects("tier=x") == [await api.get("a"), await api.get("b")]
    assert [each["name"] for each in await api.list_metadata()] == ["a", "b", "c"]


async def test_apply_creates_settles_and_takes_back_only_its_own_fields(api):
    await api.apply("a", vm(), "me")
    first = await api.apply("a", vm(spec={"image": "b"}, labels={"mine": "1"}), "me")
    assert await api.apply("a", vm(spec={"image": "b"}, labels={"mine": "1"}), "me") == first
    await api.patch("a", {"metadata": {"labels": {"theirs": "1"}}})
    second = await api.apply("a", vm(), "me")
    assert (second["metadata"]["labels"], second["spec"]) == ({"theirs": "1"}, vm()["spec"])
    with pytest.raises(Conflict):
        await api.apply("absent", vm("absent", uid=first["metadata"]["uid"]), "me")


async def test_a_child_goes_with_its_owner(api, real, own, tmp_path):
    if real:
        own(lambda: ControllerManager(tmp_path, real.api))
    uid = (await api.create(vm()))["metadata"]["uid"]
    owner = {"apiVersion": vm()["apiVersion"], "kind": "VirtualMachine", "name": "a", "uid": uid}
    await api.create(vm("child", ownerReferences=[owner]))
    await api.delete("a", uid)

    async def gone():
        return await api.get("child") is None

    assert await eventually(gone)


async def test_a_generated_name_is_new_and_lists_are_narrowed_by_sets_and_fields(api):
    made = [
        await api.create(vm("", {"image": image}, generateName="a-", labels={"tier": tier}))
        for image, tier in (("p", "x"), ("q", "y"), ("q", "z"))
    ]
    assert len({each["metadata"]["name"] for each in made}) == 3
    assert await api.list_objects("tier in (x,y),!other", {"spec.image": "q"}) == [made[1]]
    name = made[0]["metadata"]["name"]
    changed = await api.patch_subresource(name, "status", {"status": {"phase": "Failed"}})
    assert await api.get_subresource(name, "status") == changed == await api.get(name)


async def test_the_scale_of_a_deployment_is_its_replicas(api):
    path, labels = Deployment.__kind__.path, {"app": "a"}
    cluster = api.cluster
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": pod}
    made = await cluster.create(path, api.namespace, {"metadata": {"name": "a"}, "spec": spec})
    for replicas, shown in ((3, {"replicas": 3}), (0, {})):
        patch = {"metadata": {"uid": made["metadata"]["uid"]}, "spec": {"replicas": replicas}}
        scale = await cluster.patch_subresource(path, api.namespace, "a", "scale", patch)
        assert (scale["spec"], scale["status"]["replicas"]) == (shown, 0)
        assert (await cluster.get(path, api.namespace, "a"))["spec"]["replicas"] == replicas


def pod(**container):
    return {"spec": {"containers": [{"name": "c", "image": "i"} | container]}}


FROM_A_FIELD = {"fieldRef": {"fieldPath": "metadata.name"}}
REFUSED = [
    (ConfigMap, {"data": {"a": "x" * (2**20 + 1)}}),
    (ConfigMap, {"metadata": {"name": "a", "finalizers": ["unqualified"]}}),
    (Secret, {"type": "kubernetes.io/dockerconfigjson", "data": {"other": "e30="}}),
    (Secret, {"data": {"a": "eHh4" * 2**19}}),
    (Pod, pod(livenessProbe={"periodSeconds": 5})),
    (Pod, pod(readinessProbe={"exec": {"command": ["a"]}, "tcpSocket": {"port": 1}})),
    (Pod, pod(env=[{"name": "A", "value": "a", "valueFrom": FROM_A_FIELD}])),
    (Pod, pod(resources={"limits": {"mem": "1Gi"}})),
]


@pytest.mark.parametrize(("kind", "body"), REFUSED)
async def test_an_unsound_built_in_object_is_refused(api, kind, body):
    head = {"apiVersion": "v1", "kind": kind.__name__, "metadata": {"name": "a"}}
    with pytest.raises(ApiError) as refusal:
        await api.cluster.create(kind.__kind__.path, api.namespace, head | body)
    assert refusal.value.status == 422
