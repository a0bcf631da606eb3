"""An object says what happened to it, and what a controller sets or asks for is what it gets."""

import secrets
from datetime import timedelta
from typing import Any

import pytest

from tests.support.kube import CRDS
from tests.support.waiting import until
from wakeline import Controller, Metadata, Model, Resource, Status, describe
from wakeline._internal.objects.builtin import is_namespaced, plural_of
from wakeline._internal.serving import crd

Job = Resource.untyped("batch/v1", "Job")


class AppSpec(Model):
    container: dict[str, Any] | None = None
    every: timedelta | None = None
    k8s_version: str = "unset"


class AppStatus(Status):
    seen: Any = None
    k8s_version: str | None = None


@pytest.fixture
def App():
    """Of a group of its own, since each test installs it."""

    class App(Resource, group=f"t{secrets.token_hex(4)}.example.com", version="v1"):
        spec: AppSpec
        status: AppStatus

    return App


def manifest(kind, **spec):
    head = {"apiVersion": kind.__kind__.api_version, "kind": kind.__kind__.name}
    return head | {"metadata": {"name": "a"}, "spec": spec}


def ready(app):
    return next((each for each in app.status.conditions if each.type == "Ready"), None)


def running(stack, kind, function, **wiring):
    (controller := Controller(kind, **wiring)).reconcile(function)
    stack.run(controller)
    return controller


async def keep_a_job(app, ctx):
    container = {"name": "c", "image": "first"} | (app.spec.container or {})
    pod = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    await ctx.ensure(Job(metadata=Metadata(name="a"), spec={"template": pod}))


async def says_nothing(app, error, ctx):
    app.status.seen = describe(error)


async def fails_too(app, error, ctx):
    raise KeyError


@pytest.mark.parametrize("on_error", [None, says_nothing, fails_too])
@pytest.mark.parametrize(
    ("container", "cause"), [({"image": "second"}, "immutable"), ({"comand": ["x"]}, "comand")]
)
def test_a_failed_generation_never_looks_done(stack, plane, App, on_error, container, cause):
    (controller := Controller(App, owns=[Job])).reconcile(keep_a_job)
    if on_error:
        controller.on_error(on_error)
    stack.run(controller)
    stack.apply(manifest(App))
    stack.wait_for(App, "a", lambda app: app.status.observed_generation == 1)

    stack.apply(manifest(App, container=container))
    failed = stack.wait_for(App, "a", ready)
    assert (ready(failed).status, ready(failed).observed_generation) == ("False", 2)
    assert cause in ready(failed).message
    assert failed.status.observed_generation == (2 if on_error is says_nothing else 1)
    events = f"/api/v1/namespaces/{stack.namespace}/events"
    [event, *_] = until(lambda: plane.kube.get(events)["items"])
    assert (event["type"], event["involvedObject"]["uid"]) == ("Warning", failed.metadata.uid)
    assert event["message"] == ready(failed).message.removesuffix(" (controller app)")[:1024]

    stack.apply(manifest(App, container={"image": "first"}))
    assert not ready(stack.wait_for(App, "a", lambda app: app.status.observed_generation == 3))


def test_an_api_servers_own_error_shows_once_it_lasts(site, proxy):
    proxy.refuse("PATCH .*/virtualmachines/vm$", times=1000, status=500, text='{"message":"hook"}')
    site.start("run", site.kubeconfig(proxy.url))
    site.vms.create("vm")
    site.vms.reaches("vm", phase="Failed", reason="hook")
    assert len(proxy.matching("PATCH .*/virtualmachines/vm$")) >= 5


def test_a_status_field_that_is_set_to_its_default_is_written(stack, plane):
    class Counts(Model):
        replicas: int = 0
        others: int = 0

    class Theirs(Resource, group=f"t{secrets.token_hex(4)}.io", version="v1", external=True):
        status: Counts

    theirs = crd.definition(Theirs)
    numbers = {name: {"type": "integer"} for name in Counts.model_fields}
    status = {"type": "object", "properties": numbers, "required": list(numbers)}
    theirs["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = status
    plane.kube.install(theirs)

    async def count_none(thing, ctx):
        thing.status.replicas = 0

    running(stack, Theirs, count_none)
    stack.apply({k: v for k, v in manifest(Theirs).items() if k != "spec"})
    written = stack.wait_for(Theirs, "a", lambda thing: thing.status.model_fields_set)
    assert written.status.model_fields_set == {"replicas", "others"}


def test_a_duration_and_a_name_with_a_digit_are_spelt_as_in_kubernetes(stack, App):
    async def echo(app, ctx):
        app.status.seen = [app.spec.every.total_seconds(), app.spec.k8s_version]

    running(stack, App, echo)
    stack.apply(manifest(App, every="1h5m", k8sVersion="new"))
    stack.wait_for(App, "a", lambda app: app.status.seen == [3900, "new"])


def test_values_under_a_former_spelling_are_read_and_replaced(stack, App, plane):
    plane.kube.install(crd.definition(App))
    path = f"/apis/{App.__kind__.api_version}/namespaces/{stack.namespace}/apps"
    plane.kube.create(path, manifest(App, k8SVersion="stored"))
    plane.kube.patch(f"{path}/a/status", {"status": {"k8SVersion": "earlier"}})

    async def move_on(app, ctx):
        app.status.seen = app.status.seen or app.status.k8s_version
        app.status.k8s_version = app.spec.k8s_version

    running(stack, App, move_on)
    stack.wait_for(App, "a", lambda app: app.status.seen)
    right = {"observedGeneration": 1, "seen": "earlier", "k8sVersion": "stored"}
    assert plane.kube.get(f"{path}/a")["status"] == right


def test_a_kind_needs_no_hints_and_one_that_is_not_served_is_an_error(stack, App, plane):
    group = App.__kind__.group

    class Redis(Resource, group=group, version="v1", plural="redis", namespaced=False):
        pass

    named = {"metadata": {"name": stack.namespace}}
    plane.kube.install(crd.definition(Redis))
    plane.kube.create(
        f"/apis/{group}/v1/redis", named | {"apiVersion": f"{group}/v1", "kind": "Redis"}
    )
    plane.kube.create("/api/v1/nodes", named)
    plane.kube.create(f"/api/v1/namespaces/{stack.namespace}/endpoints", named)
    kinds = [("v1", "Node"), ("v1", "Endpoints"), (f"{group}/v1", "Redis"), ("v1", "Nothing")]
    *served, absent = (Resource.untyped(*each) for each in kinds)

    async def look(app, ctx):
        app.status.seen = [
            [bool(await ctx.get(kind, name)) for name in (stack.namespace, "no")] for kind in served
        ]
        await ctx.save()
        await ctx.get(absent, "a")

    running(stack, App, look, reads=[*served, absent])
    stack.apply(manifest(App))
    app = stack.wait_for(App, "a", ready)
    assert app.status.seen == [[True, False]] * 3
    assert "does not serve nothings in v1" in ready(app).message


def test_the_built_in_kinds_plurals_and_scopes_are_known_offline(plane):
    groups = plane.kube.get("/apis")["groups"]
    versions = [each["preferredVersion"]["groupVersion"] for each in groups]
    own = [v for v in versions if "." not in v.partition("/")[0] or ".k8s.io/" in v]
    for path, group in [("/api/v1", ""), *((f"/apis/{v}", v.partition("/")[0]) for v in own)]:
        for each in plane.kube.get(path)["resources"]:
            if "get" in each["verbs"] and "/" not in each["name"]:
                known = plural_of(group, each["kind"]), is_namespaced(group, each["kind"])
                assert known == (each["name"], each["namespaced"])


def test_install_keeps_what_else_a_crd_has_or_refuses(site):
    group = f"{site.name}.example.com"
    (file := site.folder / "things.py").write_text(
        "from wakeline import Controller, Resource, Status\n"
        f"class Thing(Resource, group='{group}', version='v1'):\n"
        "    spec: dict\n    status: Status\n"
        "things = Controller(Thing)\n"
        "@things.reconcile\nasync def nothing(thing, ctx): pass\n"
    )
    path, install = f"{CRDS}/things.{group}", ["install", f"--controller={file}"]
    site.command(*install)
    [ours] = site.kube.get(path)["spec"]["versions"]
    ours["subresources"]["scale"] = {
        "specReplicasPath": ".spec.n",
        "statusReplicasPath": ".status.n",
    }
    other = {"name": "v1beta1", "served": True, "storage": False}
    other["schema"] = {"openAPIV3Schema": {"type": "object"}}
    until(lambda: site.kube.call("PATCH", path, {"spec": {"versions": [other, ours]}}).ok)
    site.command(*install)
    assert site.kube.get(path)["spec"]["versions"] == [other, ours]

    versions = [other | {"storage": True}, ours | {"storage": False}]
    site.kube.patch(path, {"spec": {"versions": versions}})
    assert "stores its objects as v1beta1" in site.command(*install, check=False)
    assert site.kube.get(path)["spec"]["versions"] == versions
