"""The sample controllers' recorded runs, and the parts of the API that they leave out."""

from pathlib import Path

import pytest

from tests.simulation.planted import Disk
from tests.support import releases_controller
from tests.support.first_rules import caches
from tests.support.releases_controller import shelves
from wakeline import Controller, Metadata, Model, ReconcileError, Resource, testing
from wakeline._internal.serving import crd
from wakeline._internal.serving.wiring import check_wiring
from wakeline.errors import SetupError
from wakeline.kinds import ConfigMap, Namespace
from wakeline.runtime import definitions, loading

ROOT = Path(__file__).parents[2]
SAMPLES = {"at": "at"} | {
    each: str(ROOT / f"examples/{each}.py") for each in ("widgets", "configmaps")
}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_replays_and_survives_exploring(name):
    log, [controller] = ROOT / f"tests/fixtures/{name}-1.jsonl", loading.load([SAMPLES[name]])
    assert testing.replay(log, controller) > 3
    assert testing.explore(log, controller, max_runs=300) > 50


def disk(name, size=1, **metadata):
    head = {"apiVersion": "test.example.com/v1", "kind": "Disk"}
    return head | {"metadata": {"name": name, **metadata}, "spec": {"size": size}}


def config(name, **more):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}} | more


def controller(function, resource=Disk, **wiring):
    (made := Controller(resource, **wiring)).reconcile(function)
    return made


def errors(ending):
    return {r["outcome"].get("error") for r in ending.records if r["record"] == "reconcile"} - {
        None
    }


async def keep_a_config(disk, ctx):
    data = {f"key-{disk.spec.size}": ""}
    await ctx.ensure(ConfigMap(metadata=Metadata(name="shared"), data=data))


def test_ensure_adopts_keeps_others_fields_and_drops_its_own():
    steps = [config("shared", data={"theirs": "1"}), disk("a"), disk("a", size=2)]

    async def adopt(disk, ctx):
        data = {f"key-{disk.spec.size}": ""}
        await ctx.ensure(ConfigMap(metadata=Metadata(name="shared"), data=data), adopt=True)

    ending = testing.simulate(steps, controller(adopt, owns=[ConfigMap]))
    child = ending.get(ConfigMap, "shared")
    assert child.data == {"theirs": "1", "key-2": ""} and child.is_owned_by(ending.get(Disk, "a"))


def test_ensure_never_takes_another_owners_child():
    ending = testing.simulate(
        [disk("a"), disk("b", 2)], controller(keep_a_config, owns=[ConfigMap]), allow_failure=True
    )
    assert ending.get(ConfigMap, "shared").data == {"key-1": ""}
    assert errors(ending) == {"ConfigMap shared belongs to Disk a"}


def test_a_kind_that_was_not_declared_is_refused_with_the_remedy():
    reader = controller(keep_a_config, reads=[ConfigMap])
    [error] = errors(testing.simulate([disk("a")], reader, allow_failure=True))
    assert "may not create ConfigMap: add it to owns= or writes=" in error


def test_a_mapper_wakes_the_objects_that_it_names_before_and_after_a_change():
    async def count(disk, ctx):
        disk.status.size = len(await ctx.list(ConfigMap, labels={"disk": disk.metadata.name}))

    (counting := controller(count)).watches(ConfigMap, lambda each: [each.metadata.labels["disk"]])
    moving = [config("c", metadata={"name": "c", "labels": {"disk": name}}) for name in "ab"]
    ending = testing.simulate([disk("a"), disk("b"), disk("idle"), *moving], counting)
    assert [each.status.size for each in ending.all(Disk)] == [0, 1, 0]
    assert {r["name"] for r in ending.records if r.get("trigger") == "watched"} == {"a", "b"}


def test_untyped_and_cluster_scoped_kinds_work_and_only_our_own_get_a_crd():
    certificate = Resource.untyped("certs.example.com/v1", "Certificate")

    async def stamp(namespace, ctx):
        for each in await ctx.list(certificate, namespace=namespace.metadata.name):
            await ctx.patch(each, {"spec": {"days": each.spec["days"] and 90}})

    stamping = controller(stamp, Namespace, writes=[certificate], reads=[Disk])
    steps = [
        config(
            "c", apiVersion="certs.example.com/v1", kind="Certificate", spec={"days": 1, "cn": "a"}
        )
    ]
    ending = testing.simulate([*steps, config("default", kind="Namespace")], stamping)
    assert ending.get(certificate, "c").spec == {"days": 90, "cn": "a"}
    assert [each["spec"]["names"]["kind"] for each in definitions.crds([stamping])] == ["Disk"]


def test_a_reconcile_cannot_harm_what_it_was_given():
    async def spoil(untyped, ctx):
        untyped.spec["seen"].append(1)
        raise ReconcileError(str(untyped.spec))

    steps = [disk("a") | {"spec": {"seen": []}}]
    spoiling = controller(spoil, Resource.untyped("test.example.com/v1", "Disk"))
    assert errors(testing.simulate(steps, spoiling)) == {"{'seen': [1]}"}


def test_wiring_that_kubernetes_would_refuse_fails_at_the_start():
    with pytest.raises(SetupError, match="move that from owns= to writes="):
        check_wiring(controller(keep_a_config, owns=[Namespace]))

    class Tree(Model):
        branches: list["Tree"]

    class Forest(Resource, group="example.com", version="v1"):
        spec: Tree

    with pytest.raises(SetupError, match=r"Forest.spec.branches\[\] contains itself"):
        crd.definition(Forest)


def test_a_run_under_the_first_rules_replays():
    assert testing.replay(ROOT / "tests/fixtures/first-rules-1.jsonl", caches) > 3


@pytest.mark.parametrize("name", ["shelves-9935766", "shelves-656dcf9", "shelves-2"])
def test_an_export_of_each_release_blames_only_changed_code(name, tmp_path):
    log = ROOT / f"tests/fixtures/{name}.jsonl"
    assert testing.replay(log, shelves) == log.read_text().count('"record":"reconcile"') > 5

    source = Path(releases_controller.__file__).read_text()
    for number, edit in enumerate([("str(number)", "'other'"), ("Filled", "Full"), (":1", ":2")]):
        (edited := tmp_path / f"edited_{number}.py").write_text(source.replace(*edit))
        with pytest.raises(AssertionError, match="diverged"):
            testing.replay(log, *loading.load([str(edited)]))
