"""Reads from the cache on real servers, and the context's other ways to write."""

import asyncio
import json
import re

import pytest
from kubernetes import client

from tests.support import builders, timers
from tests.support.chores import Chore
from tests.support.waiting import until
from wakeline import (
    AlreadyExists,
    ApiError,
    Conflict,
    Controller,
    Metadata,
    generation_changed,
    testing,
)
from wakeline.kinds import ConfigMap


@pytest.fixture
def objects(site):
    site.environment["WAKELINE_CONTROLLER"] = f"{builders.__file__}:builders"
    site.command("install")
    return site.objects("test.example.com/v1", "Builder")


def names_of_configs(site):
    return sorted(each["metadata"]["name"] for each in site.objects("v1", "ConfigMap").all())


def test_no_worker_creates_a_child_twice_although_the_log_never_hears_of_it(site, objects, proxy):
    site.start("watch", site.kubeconfig(proxy.url)).ready()
    first = site.start("reconcile").ready()
    objects.create("a", generated=1)
    objects.reaches("a")
    until(lambda: proxy.matching("configmaps.*watch=true"))
    proxy.hold("configmaps.*watch=true")
    proxy.cut_watches()

    objects.edit("a", generated=3)
    made = objects.reaches("a")["status"]["children"]
    assert made == names_of_configs(site) and len(made) == 3
    first.stop()
    second = site.start("reconcile")
    objects.edit("a", ensured=["kept"])
    assert objects.reaches("a")["status"]["children"] == ["kept", *made] == names_of_configs(site)
    assert len({each["name"] for each in site.history() if each["kind"] == "ConfigMap"}) <= 1
    second.says("kubernetes.apply configmaps kept")
    first.says("kubernetes.create 2 configmaps (made-")


def test_pruning_and_subresources_work_under_the_least_roles_and_replay(site, objects):
    places = [f"--{each}={site.name}" for each in ("namespace", "home")]
    site.kube.kubectl("apply", "-f-", input=site.command("manifests", "--rbac", *places))
    account = site.kubeconfig(
        user={"token": site.kube.new_token(site.name, f"{site.name}-reconciler")}
    )
    site.start("watch")
    worker = site.start("reconcile", account)
    theirs = ["-n", site.name, "theirs"]
    site.kube.kubectl("create", "deployment", *theirs, "--image=a")
    site.kube.kubectl("run", *theirs, "--image=a")
    site.kube.new_token(site.name, "theirs")
    site.kube.create(site.objects("v1", "ConfigMap").path, {"metadata": {"name": "theirs"}})

    objects.create("a", generated=1, ensured=["one", "two"], meddles=True)
    objects.create("b", ensured=["neighbours"])
    made, *ensured = objects.reaches("a", seen=["4", "7", "exists"])["status"]["children"]
    assert ensured == ["one", "two"] and site.objects("v1", "Pod").get("theirs") is None
    objects.reaches("b")
    objects.edit("a", ensured=["two"])
    objects.reaches("a", children=[made, "two"])
    assert names_of_configs(site) == [made, "neighbours", "theirs", "two"]
    assert not worker.failed_reconciles

    site.replays_clean()
    assert "got [redacted" in worker.output and "eyJ" not in json.dumps(site.exported())
    assert "kubernetes.patch_subresource deployments/scale theirs" in site.command(
        "history", "builder/a"
    )


def test_a_simulation_creates_and_prunes_alike():
    builder = {"apiVersion": "test.example.com/v1", "kind": "Builder", "metadata": {"name": "a"}}
    steps = [
        builder | {"spec": {"generated": 2, "ensured": names}} for names in (["x", "y"], ["y"])
    ]
    left = testing.simulate(steps, builders.builders).all(ConfigMap)
    assert [each.metadata.name for each in left] == ["made-00001", "made-00002", "y"]


def test_a_controller_prunes_no_child_of_another_for_the_same_kind(stack):
    def keeping(name):
        @(controller := Controller(Chore, name=name, owns=[ConfigMap])).reconcile
        async def keep(chore, ctx):
            await ctx.ensure(ConfigMap(metadata=Metadata(name=name)))
            await ctx.prune()
            seen.append((name, len(await ctx.children(ConfigMap))))

        return controller

    seen = []
    stack.run(keeping("one"), keeping("two"))
    stack.apply(
        {
            "apiVersion": "test.example.com/v1",
            "kind": "Chore",
            "metadata": {"name": "a"},
            "spec": {},
        }
    )
    until(lambda: {("one", 2), ("two", 2)} <= set(seen))


def test_a_create_that_meets_a_changed_owner_is_not_told_that_the_name_is_in_use(stack):
    controller, seen = Controller(Chore, owns=[ConfigMap]), []
    chore = {"apiVersion": "test.example.com/v1", "kind": "Chore", "spec": {}}

    @controller.reconcile
    async def create(owner, ctx):
        if not owner.metadata.labels:
            edited = chore | {"metadata": {"name": "a", "labels": {"edited": "yes"}}}
            await asyncio.to_thread(stack.apply, edited)
        try:
            for _ in range(2):
                await ctx.create(ConfigMap(metadata=Metadata(name="child")))
                seen.append("made")
        except AlreadyExists:
            seen.append("exists")
        except Conflict:
            seen.append("conflict")
            raise

    stack.run(controller)
    stack.apply(chore | {"metadata": {"name": "a"}})
    until(lambda: len(seen) >= 3)
    assert seen[:3] == ["conflict", "made", "exists"]


def test_only_fresh_asks_the_api_server_and_a_filter_spares_a_reconcile(stack, plane):
    controller, seen = Controller(Chore), []
    controller.watches(ConfigMap, selector="tier in (a,b)")
    controller.filter_updates(Chore, generation_changed)

    def gets():
        counts = plane.kube.call("GET", "/metrics").text.splitlines()
        ours = (
            x for x in counts if x.startswith("apiserver_request_total") and '"configmaps"' in x
        )
        return sum(float(x.split()[-1]) for x in ours if 'verb="WATCH"' not in x)

    @controller.reconcile
    async def read(chore, ctx):
        costs, found = [], []
        for reading in (
            lambda: ctx.list(ConfigMap, labels={"tier": "a"}, fields={"data.k": "v"}),
            lambda: ctx.get(ConfigMap, "inside"),
            lambda: ctx.get(ConfigMap, "inside", fresh=True),
            lambda: ctx.get(ConfigMap, "outside"),
            lambda: ctx.list(ConfigMap),
        ):
            before = gets()
            result = await reading()
            found.append(len(result) if isinstance(result, list) else bool(result))
            costs.append(gets() - before)
        seen.append((chore.metadata.name, chore.metadata.labels, found, costs))

    def chore(name, **labels):
        head = {"apiVersion": "test.example.com/v1", "kind": "Chore", "spec": {}}
        stack.apply(head | {"metadata": {"name": name, "labels": labels}})

    stack.run(controller)
    for name, tier in (("inside", "a"), ("outside", "c")):
        body = {"metadata": {"name": name, "labels": {"tier": tier}}, "data": {"k": "v"}}
        plane.kube.create(f"/api/v1/namespaces/{stack.namespace}/configmaps", body)
    tries = iter(range(10**6))

    def is_cached():
        chore(name := f"try-{next(tries)}")
        *_, found, costs = until(lambda: next((x for x in seen if x[0] == name), None))
        return found == [1, True, True, True, 2] and costs[:2] == [0, 0] and sum(costs) >= 3

    until(is_cached)
    chore("try-0", changed="yes")
    chore("last")
    until(lambda: seen[-1][0] == "last")
    assert not any(labels for _, labels, *_ in seen)


def test_a_worker_whose_log_is_old_prunes_nothing_that_is_still_wanted(site, objects, proxy):
    site.environment["WAKELINE_CONTROLLER"] = f"{builders.__file__}:mirrors"
    configs, accounts = site.objects("v1", "ConfigMap"), site.objects("v1", "ServiceAccount")
    site.start("watch", site.kubeconfig(proxy.url)).ready()
    first = site.start("reconcile").ready()
    objects.create("a")
    objects.reaches("a")
    proxy.hold("serviceaccounts.*watch=true")
    proxy.cut_watches()
    site.kube.create(accounts.path, {"metadata": {"name": "late"}})
    objects.edit("a", meddles=True)
    uid = until(lambda: configs.get("late"))["metadata"]["uid"]
    objects.reaches("a")
    first.stop()

    site.start("reconcile")
    objects.edit("a", meddles=False)
    objects.reaches("a")
    assert configs.get("late")["metadata"]["uid"] == uid


@pytest.mark.parametrize(
    ("child", "said"),
    [
        (client.V1ConfigMap(), "take the kind from wakeline.kinds"),
        (ConfigMap(metadata=Metadata(generate_name="a-")), "use ctx.create"),
    ],
)
def test_a_mistaken_child_is_explained(child, said):
    @(controller := Controller(Chore, owns=[ConfigMap])).reconcile
    async def keep(chore, ctx):
        await ctx.ensure(child)

    chore = {"apiVersion": "test.example.com/v1", "kind": "Chore", "metadata": {"name": "a"}}
    assert said in str(testing.simulate([chore | {"spec": {}}], controller, allow_failure=True))


async def test_plain_text_in_a_secrets_data_is_the_controllers_fault(site):
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"a": "b!"}}
    async with site.plane.connect() as cluster:
        with pytest.raises(ApiError, match="base64") as raised:
            await cluster.apply("v1/secrets", site.name, "a", body, "test")
    assert not raised.value.transient


def test_an_owner_is_woken_for_a_child_that_came_and_went_unheard(site, objects):
    site.environment |= timers.shortened("cache-ahead")
    configs, watcher = site.objects("v1", "ConfigMap"), site.start("watch").ready()
    objects.create("a", ensured=["one"])
    until(lambda: site.history("a"))
    watcher.stop()
    site.start("reconcile")
    objects.reaches("a")
    configs.delete("one")
    until(lambda: configs.get("one"))


@pytest.mark.thorough
def test_owners_that_replace_their_children_list_no_namespace(site, objects, proxy):
    site.start("watch").ready()
    site.start("reconcile", site.kubeconfig(proxy.url)).ready()
    for child in ("old", "new"):
        before = len(proxy.seen)
        for number in range(300):
            change = objects.create if child == "old" else objects.edit
            change(f"a{number}", ensured=[f"{child}-{number}"])
        for number in range(300):
            objects.reaches(f"a{number}", children=[f"{child}-{number}"])
    lists = [
        each for each in proxy.seen[before:] if re.search(r"GET .*/configmaps(\?|$)", each.line)
    ]
    assert len(lists) < 10 and len(proxy.seen) - before < 300 * 12
