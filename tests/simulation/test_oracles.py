"""Each oracle finds a bug that needs a world, and its declaration accepts no more than it names."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from types import SimpleNamespace
from typing import Literal

import pytest

from tests.simulation import apps
from tests.simulation.apps import App, app, found
from wakeline import (
    ApiError,
    Controller,
    Model,
    Poll,
    ReconcileError,
    Requeue,
    Resource,
    Status,
    query,
    testing,
)
from wakeline.kinds import ConfigMap, Deployment, Secret

pytestmark = pytest.mark.filterwarnings("ignore:an edit of")
FEW = 60


class Store:
    def __init__(self):
        self.databases = {"postgres": "built in"}
        self.calls = []
        self.writes = 0
        self.written = []
        self.last = None

    @query
    async def find(self, name: str) -> str | None:
        self.calls.append(name)
        return self.databases.get(name)

    async def put(self, name: str, image: str) -> None:
        self.writes += 1
        self.written.append(name)
        self.last = {"name": name}
        self.databases[name] = image

    async def drop(self, name: str) -> None:
        self.databases.pop(name, None)


class Listed(Store):
    def inventory(self):
        return self.databases


def name_of(obj):
    return f"{obj.metadata.namespace}.{obj.metadata.name}"


async def provide(obj, ctx):
    if await ctx.service(Store).find(name_of(obj)) != obj.spec.image:
        await ctx.service(Store).put(name_of(obj), obj.spec.image)
    return Poll(after=600)


async def drop(obj, ctx):
    await ctx.service(Store).drop(name_of(obj))


def operator(reconcile=provide, finalize=drop, fake=Store, resource=App, **options):
    made = Controller(resource, fakes={Store: fake}, **options)
    made.reconcile(reconcile)
    made.finalize(finalize)
    made.ignores("spec")
    return made


@pytest.mark.parametrize("fake", [Store, Listed])
def test_what_a_fake_held_beforehand_counts_or_logs_is_no_finding(fake):
    assert testing.explore([app()], operator(fake=fake), max_runs=2 * FEW) == 2 * FEW


@pytest.mark.parametrize("fake", [Store, Listed])
def test_a_retained_database_is_declared_without_hiding_a_finalizer_that_drops_nothing(fake):
    async def keep_the_empty(obj, ctx):
        if obj.spec.size:
            await drop(obj, ctx)

    async def drop_nothing(obj, ctx):
        pass

    keeping, leaking = (operator(finalize=x, fake=fake) for x in (keep_the_empty, drop_nothing))
    assert "declare it: controller.leaves_behind(Store, named=" in found(keeping)
    for each in (keeping, leaking):
        each.leaves_behind(Store, named="*", when=lambda obj: obj.spec.size == 0)
    testing.explore([app()], keeping, max_runs=FEW)
    assert "default.a" in found(leaking)


def test_a_field_that_says_retain_needs_no_declaration():
    class Spec(Model):
        image: str = "a"
        reclaim_policy: Literal["Delete", "Retain"] = "Delete"

    class Claim(Resource, group="test.example.com", version="v1"):
        spec: Spec
        status: Status

    async def finalize(obj, ctx):
        if obj.spec.reclaim_policy == "Delete":
            await drop(obj, ctx)

    testing.explore(
        [app() | {"kind": "Claim"}], operator(finalize=finalize, resource=Claim), max_runs=FEW
    )


def test_what_a_missed_object_would_have_left_is_not_missing():
    async def keep(obj, ctx):
        pass

    (keeping := operator(finalize=keep)).leaves_behind(Store)
    steps = [app(), testing.settled(), testing.deleted(app())]
    assert (
        "default.a" not in testing.simulate(steps, keeping, faults="skip:1").fakes[Store].databases
    )


@dataclass(slots=True)
class Row:
    image: str


@pytest.mark.parametrize("entry", [Row, lambda image: SimpleNamespace(n=2**70), lambda image: {}])
def test_an_entry_of_any_type_is_a_thing_that_can_leak(entry):
    class Typed(Store):
        async def put(self, name, image):
            self.databases[name] = entry(image)

    async def reconcile(obj, ctx):
        await ctx.service(Store).put(name_of(obj), "a")

    async def finalize(obj, ctx):
        pass

    assert "leaves_behind(Store, named='databases[*.*]')" in found(
        operator(reconcile, finalize, Typed)
    )


def test_a_leak_is_named_readably_and_a_password_is_not():
    async def reconcile(obj, ctx):
        stored = await ctx.get(Secret, obj.metadata.name)
        password = (stored and stored.text("password")) or await ctx.password()
        await ctx.ensure(apps.secret(obj.metadata.name, role=name_of(obj), password=password))
        await ctx.service(Store).put(name_of(obj), password)

    async def finalize(obj, ctx):
        pass

    class Telling(Store):
        def inventory(self):
            return [f"role {name} with {password}" for name, password in self.databases.items()]

    said = found(operator(reconcile, finalize, Telling, owns=[Secret]))
    assert "this is left: role default.a with [redacted] (in Store)" in said


def test_namesakes_in_two_namespaces_share_a_database():
    async def reconcile(obj, ctx):
        await ctx.service(Store).put(obj.metadata.name, obj.spec.image)

    async def finalize(obj, ctx):
        await ctx.service(Store).drop(obj.metadata.name)

    careless = operator(reconcile, finalize)
    assert "App elsewhere/a is created, as a neighbour" in found(careless)
    careless.depends_on_neighbours()
    testing.explore([app()], careless, max_runs=FEW)


def test_a_child_with_a_fixed_name_fails_beside_a_neighbour():
    async def reconcile(obj, ctx):
        await ctx.ensure(apps.config_map("settings"))

    said = found(operator(reconcile, owns=[ConfigMap]))
    assert "unlike a run without its neighbours" in said and "depends_on_neighbours()" in said


def test_ready_is_said_before_the_work_is_done():
    async def reconcile(obj, ctx):
        is_first = not obj.status.conditions
        ctx.set_condition("Ready", True, "Done")
        if is_first:
            return Requeue(after=5)
        return await provide(obj, ctx)

    assert "says Ready for its generation, but then it calls Store.put" in found(
        operator(reconcile)
    )


def test_ready_is_read_from_a_status_that_is_out_of_date():
    async def reconcile(obj, ctx):
        status = (await ctx.ensure(apps.deployment(image=obj.spec.image))).status
        is_ready = status.replicas == status.updated_replicas == status.ready_replicas == 1
        ctx.set_condition("Ready", is_ready, "Counted")

    hasty = apps.controller(reconcile, owns=[Deployment])
    assert "Deployment a had not seen its new spec yet" in found(hasty)


def test_an_error_that_only_a_distant_timer_repairs():
    async def reconcile(obj, ctx):
        with suppress(ApiError):
            await ctx.ensure(apps.config_map(obj.metadata.name))
        return Poll(after=3600)

    assert "ConfigMap is put right by a timer of 3600 s" in found(
        operator(reconcile, owns=[ConfigMap])
    )


def test_a_poll_that_sees_a_drift_and_leaves_it():
    async def reconcile(obj, ctx):
        exists = await ctx.service(Store).find(name_of(obj))
        if not exists or obj.status.text != obj.spec.image:
            await ctx.service(Store).put(name_of(obj), obj.spec.image)
        obj.status.text = obj.spec.image
        return Poll(after=60)

    steps = [app(), testing.settled(), app(image="app:2")]
    with pytest.raises(
        AssertionError, match=r'databases\[default.a\]: expected "app:2", got "app:1"'
    ):
        testing.simulate(steps, operator(reconcile), faults="drift:1")
    testing.simulate(steps, operator(), faults="drift:1")


def test_a_deletion_never_ends_if_its_credentials_go_first():
    async def finalize(obj, ctx):
        if not await ctx.get(Secret, "login"):
            raise ReconcileError("there are no credentials")
        await drop(obj, ctx)

    login = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}
    with pytest.raises(AssertionError, match=r"(?s)a deletion never ends.*no credentials"):
        testing.explore([login, app()], operator(finalize=finalize, reads=[Secret]))


def test_a_time_falls_due_without_a_timer():
    async def reconcile(obj, ctx):
        is_fresh = ctx.now() < obj.metadata.creation_timestamp + timedelta(days=30)
        ctx.set_condition("Valid", is_fresh, "Dated")

    assert "it misses a time" in found(operator(reconcile))


def test_a_zero_is_taken_for_no_value():
    async def reconcile(obj, ctx):
        await ctx.ensure(apps.config_map(obj.metadata.name, size=obj.spec.size or 1))

    assert "spec.size is 0, but ConfigMap default/a has data.size: 1" in found(
        operator(reconcile, owns=[ConfigMap])
    )


def test_a_field_that_nothing_reads():
    class Spec(Model):
        size: int = 1
        team: str = "a"

    class Owned(Resource, group="test.example.com", version="v1"):
        spec: Spec

    async def reconcile(obj, ctx):
        await ctx.ensure(apps.config_map(obj.metadata.name, size=obj.spec.size))

    (careless := Controller(Owned, owns=[ConfigMap])).reconcile(reconcile)
    steps = [app() | {"kind": "Owned"}]
    with pytest.raises(
        AssertionError, match=r"(?s)no run reads Owned spec.team.*ignores\('spec.team'\)"
    ):
        testing.explore(steps, careless, max_runs=150)
    careless.ignores("spec.team")
    testing.explore(steps, careless, max_runs=150)
