"""Everyday bugs: each is found from one manifest, and blamed on what causes it."""

import re
from contextlib import suppress
from typing import Literal

import pytest
from pydantic import Field

from tests.simulation import apps
from tests.simulation.apps import App, app, controller
from wakeline import (
    ApiError,
    Conflict,
    Controller,
    Model,
    PermanentError,
    Poll,
    ReconcileError,
    Resource,
    Status,
    query,
    testing,
)
from wakeline.kinds import ConfigMap, Deployment, Pod, Secret, StatefulSet
from wakeline.simulation.search.generation import edits, patterns
from wakeline.simulation.search.generation.values import Hints
from wakeline.simulation.search.samples import Samples

pytestmark = pytest.mark.filterwarnings("ignore:an edit of")


class Server:
    def __init__(self):
        self.config = None
        self.accounts = []

    @query
    async def configured(self) -> str | None:
        return self.config

    async def configure(self, config: str) -> None:
        self.config = config

    async def restart(self) -> None:
        pass

    @query
    async def has_account(self) -> bool:
        return bool(self.accounts)

    async def add_account(self) -> None:
        self.accounts.append("an account")

    def inventory(self):
        return self.accounts


def found(reconcile, steps=None, *, watches=None, fault="", **options):
    """What `explore` says. It must blame this kind of fault, or none."""
    buggy = controller(reconcile, fakes={Server: Server}, **options)
    if watches:
        buggy.watches(watches)
    with pytest.raises(AssertionError) as raised:
        testing.explore(steps or [app()], buggy, derive=steps is None)
    said = str(raised.value)
    assert re.search(rf"faults='{fault}:\d+'" if fault else "strict=True", said), said
    return said


def test_a_reconcile_that_always_raises():
    async def reconcile(obj, ctx):
        return {}["size"]

    said = found(reconcile)
    assert re.search(
        r"it keeps failing:\n  App default/a: KeyError: 'size' \(test_findings.py:", said
    )
    assert "KeyError" in found(reconcile, [app(), testing.deleted(app())])
    with pytest.raises(AssertionError, match=r"it keeps failing:\n.*KeyError"):
        testing.simulate([app()], controller(reconcile))
    [failure] = testing.simulate([app()], controller(reconcile), allow_failure=True).failures
    assert "KeyError" in failure


def test_a_failure_that_the_scenario_is_about_can_be_allowed():
    async def reconcile(obj, ctx):
        raise PermanentError("no such image")

    assert "no such image" in found(reconcile)
    assert testing.explore([app()], controller(reconcile), allow_failure=True, max_runs=9) == 9


def test_an_edit_that_is_ignored():
    async def reconcile(obj, ctx):
        if not await ctx.get(ConfigMap, "a"):
            await ctx.ensure(apps.config_map(size=obj.spec.size))

    assert 'data.size: expected "2", got "1"' in found(reconcile, owns=[ConfigMap])


def test_an_edit_of_an_immutable_field():
    async def reconcile(obj, ctx):
        await ctx.ensure(apps.stateful_set(storage=f"{obj.spec.size + 1}Gi"))

    assert "volumeClaimTemplates: field is immutable" in found(reconcile, owns=[StatefulSet])


def test_a_crash_at_a_bound():
    async def reconcile(obj, ctx):
        obj.status.n = 6 // obj.spec.size

    said = found(reconcile)
    assert "ZeroDivisionError" in said and '1. App a is created: {"spec": {"size": 0}}' in said


def test_no_recovery_from_a_bad_value():
    async def reconcile(obj, ctx):
        current = await ctx.get(Deployment, "a")
        if current and (current.status.replicas or 0) != (current.status.ready_replicas or 0):
            return
        await ctx.ensure(apps.deployment(image=obj.spec.image))

    assert 'image: expected "app:1", got "app:missing"' in found(reconcile, owns=[Deployment])


def test_something_left_after_a_deletion():
    async def reconcile(obj, ctx):
        await ctx.ensure(apps.config_map())

    assert "left over: ConfigMap default/a" in found(reconcile, writes=[ConfigMap])


def test_a_write_loop_that_only_an_edit_leads_to():
    async def reconcile(obj, ctx):
        if obj.spec.size == 2:
            obj.status.names.append("again")

    assert "a write loop" in found(reconcile)


def test_a_time_in_a_pods_template():
    async def reconcile(obj, ctx):
        minute = ctx.now().strftime("%Y-%m-%dT%H:%M:00Z")
        await ctx.ensure(apps.deployment(args=[minute]))

    assert "changes Deployment spec.template" in found(reconcile, owns=[Deployment])


@pytest.mark.parametrize("key", ["uid", "keyGeneration", "message"])
def test_an_ignored_edit_hides_behind_no_name_and_no_time(key):
    async def reconcile(obj, ctx):
        old = await ctx.get(ConfigMap, "a")
        size = old.data[key][0] if old else obj.spec.size
        await ctx.ensure(apps.config_map(**{key: f"{size}"}))
        obj.status.text = f"{size} as of {ctx.now().isoformat()}"

    said = found(reconcile, owns=[ConfigMap])
    assert f"data.{key}: expected" in said and "status.text: expected" in said


def test_a_uid_in_an_inventory_hides_no_double():
    class Disks(Server):
        async def add_disk(self, uid: str) -> None:
            self.accounts.append(f"a disk for {uid}")

    async def reconcile(obj, ctx):
        if not obj.status.n:
            await ctx.service(Disks).add_disk(obj.metadata.uid)
        obj.status.n = 1

    with pytest.raises(AssertionError, match="doubled: a disk for"):
        testing.explore([app()], controller(reconcile, fakes={Disks: Disks}), derive=False)


def test_a_plain_secret_is_edited_although_another_is_generated():
    async def reconcile(obj, ctx):
        if not await ctx.get(Secret, "generated"):
            await ctx.ensure(apps.secret("generated", key=await ctx.password()))
        if not await ctx.get(Secret, "plain"):
            await ctx.ensure(apps.secret("plain", host="db"))

    assert "Secret default/plain" in found(reconcile, [app()], owns=[Secret], fault="edit-child")


@pytest.mark.parametrize("part", ["data", "stringData"])
def test_a_secret_of_the_users_that_is_not_watched(part):
    async def reconcile(obj, ctx):
        secret = await ctx.get(Secret, "theirs")
        token = (secret and secret.text("token")) or ""
        await ctx.ensure(apps.config_map(length=len(token)))

    theirs = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "theirs"}}
    steps = [theirs | {part: {"token": "YWJj"}}, app()]
    reader = controller(reconcile, owns=[ConfigMap], reads=[Secret])
    with pytest.raises(AssertionError, match=r"(?s)it misses a change.*Secret theirs is"):
        testing.explore(steps, reader)
    reader.watches(Secret)
    assert testing.explore(steps, reader, max_runs=40) == 40


def test_a_change_that_wakes_nobody():
    async def reconcile(obj, ctx):
        await ctx.ensure(apps.deployment())
        obj.status.n = sum(each.status.phase == "Running" for each in await ctx.list(Pod))

    assert "it misses a change" in found(reconcile, writes=[Deployment], reads=[Pod])


def test_a_failed_read_that_is_taken_for_absence():
    async def reconcile(obj, ctx):
        stored = None
        with suppress(ApiError):
            stored = await ctx.get(Secret, "a")
        await ctx.ensure(apps.secret(key=stored.text("key") if stored else await ctx.password()))

    said = found(reconcile, owns=[Secret], fault="read-error")
    assert "data.key of Secret default/a is changed: expected never, got once" in said


def test_a_conflict_that_is_swallowed():
    async def reconcile(obj, ctx):
        with suppress(Conflict):
            await ctx.ensure(apps.config_map(size=obj.spec.size))

    steps = [app(), app(size=2)]
    assert "data.size" in found(reconcile, steps, owns=[ConfigMap], fault="conflict")


@pytest.mark.parametrize("fault", ["delete-child", "edit-child"])
def test_a_child_that_is_not_mended(fault):
    async def reconcile(obj, ctx):
        is_there = await ctx.get(ConfigMap, "a") if fault == "edit-child" else obj.status.n
        if not is_there or (fault == "delete-child" and await ctx.get(ConfigMap, "a")):
            await ctx.ensure(apps.config_map(greeting="hello"))
        obj.status.n = 1

    assert "ConfigMap default/a" in found(reconcile, [app()], owns=[ConfigMap], fault=fault)


def test_a_check_and_then_a_create_during_a_handover():
    async def reconcile(obj, ctx):
        if not await ctx.service(Server).has_account():
            await ctx.service(Server).add_account()

    assert "doubled: an account" in found(reconcile, [app()], fault="handover")


def test_a_restart_that_is_skipped():
    async def reconcile(obj, ctx):
        server = ctx.service(Server)
        if await server.configured() != obj.spec.image:
            await server.configure(obj.spec.image)
            await server.restart()

    said = found(reconcile, [app()], fault="crash-after")
    assert "skipped: after step 1 of the undisturbed run, Server.restart is called" in said


def test_a_child_that_is_replaced_when_the_store_is_lost():
    async def reconcile(obj, ctx):
        if ctx.state.get("image") != obj.spec.image and (old := await ctx.get(ConfigMap, "a")):
            await ctx.delete(old)
        ctx.state["image"] = obj.spec.image
        await ctx.ensure(apps.config_map())

    operator = controller(reconcile, owns=[ConfigMap])
    with pytest.raises(AssertionError, match="ConfigMap default/a is deleted: expected never"):
        testing.simulate([app(), app(size=2)], operator, faults="lose-store:2")


def test_a_password_that_is_lost_in_a_crash():
    async def reconcile(obj, ctx):
        password = None
        for name in ("server", "client"):
            if not await ctx.get(Secret, name):
                password = password or await ctx.password()
                await ctx.ensure(apps.secret(name, password=password))

    assert "data.password: expected" in found(reconcile, owns=[Secret], fault="crash-after")


def test_a_lagging_cache_shows_what_was_and_a_fresh_read_what_is():
    seen = []

    async def reconcile(obj, ctx):
        both = [await ctx.get(ConfigMap, "c", fresh=fresh) for fresh in (False, True, False)]
        seen.append([each.data["n"] for each in both])

    def config(n):
        return {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "c"},
            "data": {"n": n},
        }

    (reader := controller(reconcile)).watches(ConfigMap)
    ending = testing.simulate(
        [config("1"), app(), config("2"), app(size=2)], reader, faults="lag:4"
    )
    assert "update of ConfigMap" in ending.schedule.suffered[0]
    assert ["1", "2", "2"] in seen


def test_a_lost_log_is_relisted():
    async def reconcile(obj, ctx):
        obj.status.n = obj.spec.size

    ending = testing.simulate([app(), app(size=2)], controller(reconcile), faults="lose-log:2")
    assert ending.get(App, "a").status.n == 2
    assert [each["trigger"] for each in ending.records if "trigger" in each] == ["add", "add"]


def test_a_poll_that_flips_something_is_no_schedule():
    async def reconcile(obj, ctx):
        obj.status.text = "tick" if obj.status.text != "tick" else "tock"
        return Poll(after=30)

    assert "never settles" in found(reconcile)


class Tls(Model):
    secret_name: str
    port: int | None = Field(default=None, ge=1, le=65535)


class RichSpec(Model):
    size: int = Field(default=2, ge=1, le=5)
    tier: Literal["small", "large"] = "small"
    debug: bool = False
    storage: str = "10Gi"
    labels: dict[str, str] = Field(default_factory=dict)
    zones: list[str] = Field(default_factory=list)
    tls: Tls | None = None


class Rich(Resource, group="test.example.com", version="v1"):
    spec: RichSpec
    status: Status


RICH = app(size=3, labels={"team": "a"}, zones=["a"]) | {"kind": "Rich"}


def test_each_field_is_changed_set_removed_and_put_at_its_bounds():
    tried, schema = {}, Samples([], [Controller(Rich)]).schema("Rich")
    for edit in edits.of(RICH, schema, Hints(compared={"storage": ("none",)})):
        tried.setdefault(edit.field.removeprefix("spec."), []).append(edit.value)
    assert tried["size"] == [4, 2, 1, 5, ...]
    assert (tried["tier"], tried["debug"]) == (["large"], [True])
    assert {"none", "11Gi", "9Gi", "10240Mi", "missing", ""} < set(tried["storage"])
    assert ... in tried["labels.team"] and "a2" in tried["labels.team"]
    assert [] in tried["zones"] and ["a", "a2"] in tried["zones"]
    assert {"secretName": "example"} in tried["tls"] and 65535 in tried["tls.port"]


@pytest.mark.parametrize(
    "pattern", [r"^[a-z]+(:[0-9]{2,4})?$", r"^(tcp|udp)://[^/\s]+$", r"^\d+[KMG]i$", r"^v\d\.\w*$"]
)
def test_text_is_made_to_fit_a_pattern(pattern):
    assert [bool(re.fullmatch(pattern, each)) for each in patterns.examples(pattern)] == [True] * 2


@pytest.mark.filterwarnings("always:an edit of")
def test_a_field_that_changes_nothing_is_a_warning():
    async def reconcile(obj, ctx):
        if obj.spec.storage == "missing":
            raise ReconcileError("no such size")
        await ctx.ensure(apps.config_map(spec=obj.spec.model_dump(exclude={"debug", "tls"})))

    with pytest.warns(testing.SimulationWarning) as caught:
        testing.explore([RICH], controller(reconcile, Rich, owns=[ConfigMap]), max_runs=140)
    assert sorted(str(each.message) for each in caught) == [
        "an edit of Rich spec.debug changes nothing",
        "an edit of Rich spec.tls changes nothing",
    ]


def test_a_value_that_asks_for_thousands_of_pods_is_left_out():
    class HugeSpec(Model):
        size: int = Field(default=1, ge=0, le=50_000)

    class Huge(Resource, group="test.example.com", version="v1"):
        spec: HugeSpec

    async def reconcile(obj, ctx):
        await ctx.ensure(apps.deployment(obj.spec.size))

    huge = controller(reconcile, Huge, owns=[Deployment])
    with pytest.warns(testing.SimulationWarning, match="makes over 100 more objects"):
        assert testing.explore([app() | {"kind": "Huge"}], huge, max_runs=40) == 40
