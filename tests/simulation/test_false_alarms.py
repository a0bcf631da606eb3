"""Ordinary, correct controllers, whose runs differ from each other by chance or by the clock."""

import hashlib
import secrets
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from tests.simulation import apps
from tests.simulation.apps import App, app, controller
from wakeline import AlreadyExists, Model, Poll, ReconcileError, Requeue, Sensitive, query, testing
from wakeline.errors import SetupError
from wakeline.kinds import ConfigMap, Deployment, Job, Pod, Secret, StatefulSet

pytestmark = pytest.mark.filterwarnings("ignore:an edit of")


class Vault:
    def __init__(self):
        self._numbers = count(1)
        self.buckets = {}

    @query
    async def password(self) -> Sensitive[str]:
        return f"password-{next(self._numbers)}"

    async def bucket(self, owner: str) -> str:
        return self.buckets.setdefault(owner, f"bucket-{next(self._numbers)}")

    async def drop(self, owner: str) -> None:
        self.buckets.pop(owner, None)

    def inventory(self):
        return self.buckets.values()


async def keeps_a_password_and_its_hash(obj, ctx):
    stored = await ctx.get(Secret, "a")
    password = (stored and stored.text("password")) or await ctx.password()
    await ctx.ensure(apps.secret(password=password, url=f"db://app:{password}@db/{obj.spec.size}"))
    await ctx.ensure(apps.config_map(checksum=hashlib.sha256(password.encode()).hexdigest()))


async def writes_its_credentials_once(obj, ctx):
    if not await ctx.get(Secret, "a"):
        password = await ctx.service(Vault).password()
        await ctx.ensure(apps.secret(username=obj.spec.image, password=password))


async def draws_outside_its_context(obj, ctx):
    if not await ctx.get(Secret, "a"):
        await ctx.ensure(apps.secret(token=secrets.token_hex()))


async def has_a_generated_name(obj, ctx):
    [job, *_] = await ctx.children(Job) or [await ctx.create(apps.job(generate_name="setup-"))]
    obj.status.text = job.metadata.name


async def has_a_name_by_chance(obj, ctx):
    if not obj.status.text:
        obj.status.text = f"config-{(await ctx.random()).getrandbits(32):x}"
        await ctx.save()
    await ctx.ensure(apps.config_map(obj.status.text, size=obj.spec.size))


async def copies_a_version_and_a_uid(obj, ctx):
    child = await ctx.ensure(apps.config_map(size=obj.spec.size))
    obj.status.names = [child.metadata.resource_version, child.metadata.uid]


async def lists_its_pods(obj, ctx):
    await ctx.ensure(apps.deployment(obj.spec.size, obj.spec.image))
    pods = await ctx.list(Pod, labels=apps.LABELS)
    obj.status.names = [x.metadata.name for x in pods if not x.metadata.deletion_timestamp]


async def scales_a_stateful_set(obj, ctx):
    made = await ctx.ensure(apps.stateful_set(obj.spec.size, obj.spec.image))
    ctx.set_condition("Ready", (made.status.ready_replicas or 0) == obj.spec.size, "Counted")


async def notes_when_it_last_checked(obj, ctx):
    obj.status.text = ctx.now().isoformat()


async def polls_for_ever(obj, ctx):
    obj.status.text = ctx.now().isoformat()
    return Poll(after=30)


async def counts_its_polls(obj, ctx):
    obj.status.n += 1
    obj.status.text = ctx.now().strftime("checked at %H:%M:%S")
    return Requeue(after=45)


async def notes_the_hour(obj, ctx):
    obj.status.n = int(ctx.now().timestamp()) // 3600
    return Requeue(after=3600)


async def has_an_id_of_a_service(obj, ctx):
    obj.status.text = await ctx.service(Vault).bucket(obj.metadata.uid)


async def drops_its_bucket(obj, ctx):
    await ctx.service(Vault).drop(obj.metadata.uid)


@pytest.mark.parametrize(
    ("reconcile", "owns", "note"),
    [
        (keeps_a_password_and_its_hash, [Secret, ConfigMap], "secret, ConfigMap data.checksum"),
        (writes_its_credentials_once, [Secret], "generated secret"),
        (draws_outside_its_context, [Secret], "Secret data.token"),
        (has_a_generated_name, [Job], "generated name"),
        (has_a_name_by_chance, [ConfigMap], "the name of each ConfigMap"),
        (copies_a_version_and_a_uid, [ConfigMap], "App status.names[0]"),
        (lists_its_pods, [Deployment], ""),
        (scales_a_stateful_set, [StatefulSet], ""),
        (notes_when_it_last_checked, [], "App status.text"),
        (polls_for_ever, [], "App status.text"),
        (counts_its_polls, [], "App status.n"),
        (notes_the_hour, [], "a timer keeps changing it: App status.n"),
        (has_an_id_of_a_service, [], "each id from a service"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
@pytest.mark.filterwarnings("ignore:Secret default/a")
def test_no_alarm_and_a_note_of_what_was_set_aside(reconcile, owns, note, capsys):
    ordinary = controller(reconcile, owns=owns, reads=[Pod], fakes={Vault: Vault})
    if reconcile is lists_its_pods:
        ordinary.watches(Pod)
    if reconcile is has_an_id_of_a_service:
        ordinary.finalize(drops_its_bucket)
    assert testing.explore([app()], ordinary, max_runs=120) > 20
    assert note in capsys.readouterr().out


class Found(Model):
    id: str
    is_ready: bool


class Cloud:
    def __init__(self):
        self._numbers = count(1)
        self._buckets = {}

    @query
    async def find(self, name: str) -> Found | None:
        if name not in self._buckets:
            return None
        id, polls = self._buckets[name]
        return Found(id=id, is_ready=next(polls) > 6)

    async def create(self, name: str) -> None:
        self._buckets.setdefault(name, (f"bucket-{next(self._numbers)}", count()))

    async def delete(self, name: str) -> None:
        self._buckets.pop(name, None)

    def inventory(self):
        return self._buckets


@pytest.mark.parametrize("again", [Poll(after=30, pending=True), Requeue(after=120)], ids=str)
@pytest.mark.filterwarnings("error:an edit of App spec.size")
def test_a_service_that_takes_many_polls_and_a_field_that_matters_at_deletion(again):
    async def reconcile(obj, ctx):
        if (bucket := await ctx.service(Cloud).find("a")) is None:
            await ctx.service(Cloud).create("a")
        is_ready = bool(bucket and bucket.is_ready)
        obj.status.text = bucket.id if is_ready else None
        ctx.set_condition("Ready", is_ready, "Polled")
        return None if is_ready else again

    async def finalize(obj, ctx):
        if obj.spec.size:
            await ctx.service(Cloud).delete("a")

    (buckets := controller(reconcile, fakes={Cloud: Cloud})).finalize(finalize)
    buckets.leaves_behind(Cloud, when=lambda obj: not obj.spec.size)
    assert testing.simulate([app()], buckets).get(App, "a").status.text == "bucket-1"
    testing.explore([app()], buckets, max_runs=100)


def test_what_fails_in_a_worker_that_was_replaced_does_not_count():
    async def get_then_create(obj, ctx):
        if not await ctx.get(ConfigMap, "a"):
            await ctx.create(apps.config_map())

    ending = testing.simulate(
        [app()], controller(get_then_create, owns=[ConfigMap]), faults="handover:1"
    )
    assert "already exists" in str(ending) and ending.failures == []


def test_a_condition_that_a_schedule_changes_is_set_aside():
    async def renew(obj, ctx):
        ctx.set_condition("Ready", True, "Issued", f"valid until {ctx.now().date()}")
        return Requeue(after=86400 * obj.spec.size + 86400)

    testing.explore([app()], controller(renew), max_runs=60)


def test_a_child_that_is_made_anew_has_no_history():
    async def keep_the_first_size(obj, ctx):
        old = await ctx.get(ConfigMap, "a")
        await ctx.ensure(apps.config_map(first=old.data["first"] if old else obj.spec.size))

    (keeping := controller(keep_the_first_size, owns=[ConfigMap])).depends_on_history(
        ConfigMap, "data"
    )
    ending = testing.simulate([app(), app(size=2)], keeping, faults="delete-child:2")
    assert ending.get(ConfigMap, "a").data == {"first": "2"}


async def one_job_for_each_image(obj, ctx):
    with suppress(AlreadyExists):
        name = hashlib.sha256(obj.spec.image.encode()).hexdigest()[:8]
        await ctx.create(apps.job(name=f"migrate-{name}"))


def test_state_that_depends_on_history_can_be_declared():
    migrating = controller(one_job_for_each_image, owns=[Job])
    with pytest.raises(AssertionError, match=r"(?s)left over: Job.*leaves_behind"):
        testing.explore([app()], migrating)
    migrating.depends_on_history(Job)
    assert testing.explore([app()], migrating, max_runs=120) == 120


def test_a_declared_field_hides_no_other():
    async def high_water(obj, ctx):
        obj.status.n = max(obj.status.n, obj.spec.size)
        obj.status.text = obj.status.text or obj.spec.image

    (declaring := controller(high_water)).depends_on_history(App, "status.n")
    with pytest.raises(AssertionError, match=r"status.text: expected") as raised:
        testing.explore([app()], declaring)
    assert "status.n: expected" not in str(raised.value)
    declaring.depends_on_history(App, "spec.image")
    testing.explore([app()], declaring, max_runs=60)
    with pytest.raises(SetupError, match=r"App has no field status.m\b"):
        declaring.depends_on_history(App, "status.m")


@pytest.mark.parametrize(
    "until", ["3h", "3h30m", 12600, timedelta(hours=3.5), "2026-01-01T03:30:00Z"], ids=str
)
def test_a_schedule_runs_until_a_time(until):
    start = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp()) // 3600
    ending = testing.simulate([app()], controller(notes_the_hour), until=until)
    assert ending.get(App, "a").status.n == start + 3


@pytest.mark.parametrize("until", ["soon", "2026-01-01T03:30:00", "2020-01-01T00:00:00Z", 1e30])
def test_a_time_that_cannot_be_reached_is_refused(until):
    with pytest.raises(SetupError, match="cannot run until"):
        testing.simulate([app()], controller(notes_the_hour), until=until)


@pytest.mark.parametrize("is_idempotent", [True, False])
def test_a_schedule_is_compared_when_it_runs_until_a_time(is_idempotent):
    async def each_hour(obj, ctx):
        if (hour := ctx.now().hour) > obj.status.n:
            names = {"name": f"run-{hour}"} if is_idempotent else {"generate_name": "run-"}
            with suppress(AlreadyExists):
                await ctx.create(apps.job(**names))
            obj.status.n = hour
        return Requeue(at=ctx.now().replace(minute=0, second=0) + timedelta(hours=1))

    hourly = controller(each_hour, owns=[Job])
    if is_idempotent:
        testing.explore([app()], hourly, until="2h", max_runs=100)
    else:
        with pytest.raises(AssertionError, match="left over: Job default/"):
            testing.explore([app()], hourly, until="150m", max_runs=100)


@pytest.mark.parametrize("fails", [False, True])
def test_a_year_of_polls_or_retries_takes_few_reconciles(fails):
    times = []

    async def reconcile(obj, ctx):
        times.append(ctx.now())
        if fails:
            raise ReconcileError("not yet")
        obj.status.n = ctx.now().month
        return Poll(after=30)

    ending = testing.simulate([app()], controller(reconcile), until="2026-12-31T00:00:00Z")
    assert len(times) < 700 and times[-1] == datetime(2026, 12, 31, tzinfo=UTC)
    assert fails or len([each for each in ending.records if each["record"] == "event"]) == 13


def test_a_child_may_be_named_for_the_generation():
    def versioned(*, prunes):
        async def reconcile(obj, ctx):
            name = f"a-{obj.metadata.generation}"
            await ctx.ensure(apps.config_map(name, size=obj.spec.size))
            obj.status.text = name
            if prunes:
                await ctx.prune()

        return controller(reconcile, owns=[ConfigMap])

    testing.explore([app()], versioned(prunes=True), max_runs=60)
    assert "left over: ConfigMap default/a-1" in apps.found(versioned(prunes=False))


def test_an_inventory_may_show_the_fakes_own_ids():
    class Disks:
        def __init__(self):
            self.made = 0
            self.disks = {}

        @query
        async def size_of(self, owner: str) -> int | None:
            return self.disks.get(owner, {}).get("size")

        async def replace(self, owner: str, size: int) -> None:
            self.made += 1
            self.disks[owner] = {"id": f"disk-{1000 + self.made}", "size": size}

        def inventory(self):
            return [f"{each['id']} of {each['size']}" for each in self.disks.values()]

    async def reconcile(obj, ctx):
        if await ctx.service(Disks).size_of("a") != obj.spec.size:
            await ctx.service(Disks).replace("a", obj.spec.size)

    (operator := controller(reconcile, fakes={Disks: Disks})).leaves_behind(Disks)
    testing.simulate([app(), testing.settled(), app(size=2)], operator, strict=True)


def test_an_invariant_may_take_the_samples_for_granted(capsys):
    def has_the_size(ending):
        assert ending.get(Deployment, "a").spec.replicas == ending.get(App, "a").spec.size

    def at_most(most):
        async def reconcile(obj, ctx):
            await ctx.ensure(apps.deployment(min(most, obj.spec.size)))

        return controller(reconcile, owns=[Deployment])

    testing.explore([app()], at_most(3), invariants=[has_the_size], max_runs=60)
    assert "has_the_size fails without any object" in capsys.readouterr().out
    with pytest.raises(AssertionError, match=r'(?s)has_the_size does not hold.*"size": 3'):
        testing.explore([app()], at_most(2), invariants=[has_the_size])
