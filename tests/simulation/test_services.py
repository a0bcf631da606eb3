"""The shapes that a service may have, and what stands in for one."""

import asyncio
import enum
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, Field

from wakeline import (
    Controller,
    ReconcileError,
    Resource,
    Sensitive,
    SetupError,
    Status,
    query,
    testing,
)
from wakeline._internal.serving.wiring import check_wiring


class JobStatus(Status):
    said: str | None = None


class Job(Resource, group="example.com", version="v1"):
    status: JobStatus


JOB = {"apiVersion": "example.com/v1", "kind": "Job", "metadata": {"name": "a"}}


def controller(work, **options):
    @(made := Controller(Job, **options)).reconcile
    async def reconcile(job, ctx):
        job.status.said = repr(await work(ctx))

    return made


def said(work, **options):
    return testing.simulate([JOB], controller(work, **options)).get(Job, "a").status.said


class Sql:
    def execute(self, statement: str, /, *values: int, limit: int = 1, **named: str) -> str:
        return f"{statement} {values} {limit} {named}"

    @query
    def exists(self, name: str) -> bool:
        return False

    @staticmethod
    def quote(name: str) -> str:
        return f"'{name}'"

    @classmethod
    def from_url(cls, url): ...


@asynccontextmanager
async def open_sql():
    raise AssertionError("a simulation opens nothing")
    yield


FAKED = {"services": {Sql: open_sql}, "fakes": {Sql: Sql}}


def test_a_plain_method_takes_every_kind_of_argument():
    async def work(ctx):
        sql = ctx.service(Sql)
        async with asyncio.TaskGroup() as group:
            quoted = group.create_task(sql.quote("a"))
        return [
            *await asyncio.gather(sql.execute("x"), sql.execute("y", 1, "2", limit=3, to="z")),
            quoted.result(),
            await ctx.call(sql.exists, name="a"),
        ]

    assert said(work, **FAKED) == repr(["x () 1 {}", "y (1, 2) 3 {'to': 'z'}", "'a'", False])


@pytest.mark.parametrize(
    "use", [lambda call: None, bool, lambda call: call == "a", lambda call: f"{call}", list]
)
def test_a_forgotten_await_fails_the_clean_up_and_keeps_the_object(use):
    async def nothing(ctx): ...

    @(jobs := controller(nothing, **FAKED)).finalize
    async def drop(job, ctx):
        use(ctx.service(Sql).execute("DROP"))

    ending = testing.simulate([JOB, testing.deleted(JOB)], jobs, allow_failure=True)
    assert "Sql.execute is called without `await`" in ending.failures[0]
    assert ending.get(Job, "a").metadata.finalizers


@pytest.mark.parametrize("of_a_service", [True, False])
def test_so_does_one_before_ctx_call(of_a_service):
    async def work(ctx):
        ctx.call(ctx.service(Sql).quote if of_a_service else rate, "a")

    with pytest.raises(AssertionError, match="is called without `await`"):
        said(work, **FAKED)


def test_a_fake_that_is_an_instance_is_refused():
    with pytest.raises(SetupError, match="give the class Sql, and not an instance"):
        check_wiring(controller(None, fakes={Sql: Sql()}))


class Connection: ...


@asynccontextmanager
async def transaction(self) -> AsyncIterator[None]:
    yield


@contextmanager
def blocking_transaction(self):
    yield


async def stream(self) -> AsyncIterator[str]:
    yield "a"


def pages(self) -> Iterator[str]: ...
async def connection(self) -> Connection: ...
async def with_callback(self, then: Callable[[], None]) -> None: ...
def bare(self, name) -> None: ...
async def no_result(self): ...
async def unimported(self) -> "Missing": ...  # noqa: F821


@pytest.mark.parametrize(
    ("method", "why"),
    [
        (transaction, "Do a whole transaction within one method"),
        (blocking_transaction, "Do a whole transaction within one method"),
        (stream, "return a list in place of a stream"),
        (pages, "return a list in place of a stream"),
        (connection, "the result is not plain data"),
        (with_callback, "the argument then is not plain data"),
        (bare, "the argument name has no annotation"),
        (no_result, "the result has no annotation"),
        (unimported, "TYPE_CHECKING"),
    ],
)
def test_a_method_that_cannot_work_is_refused_at_the_start_unless_it_is_private(method, why):
    public, private = (type("Db", (), {name: method}) for name in ("work", "_work"))
    with pytest.raises(SetupError, match=f"Db.work cannot be recorded: .*{why}.*underscore"):
        check_wiring(controller(None, services={public: public()}))
    check_wiring(controller(None, services={private: private()}))


async def undecorated():
    yield Sql()


async def returning():
    return Sql()


@contextmanager
def blocking():
    yield Sql()


@pytest.mark.parametrize("opener", [undecorated, returning, blocking, Sql])
def test_what_cannot_open_a_service_is_refused_at_the_start(opener):
    with pytest.raises(SetupError, match="@asynccontextmanager"):
        check_wiring(controller(None, services={Sql: opener}))


def test_a_service_may_be_a_model_and_may_listen_asynchronously():
    class Settings(BaseModel):
        async def listen(self, changed): ...
        def region(self) -> str: ...

    assert said(lambda ctx: ctx.service(Settings).region(), services={Settings: Settings()})


class Size(enum.Enum):
    SMALL = "small"


@dataclass
class Made:
    id: str
    size: Size
    state: Literal["new", "old"]
    count: Annotated[int, Field(gt=3)]
    at: datetime
    pair: tuple[bool, float]
    tags: dict[str, str]
    parent: "Made | None"


class Cloud:
    async def create(self, name: str) -> Made: ...
    @query
    def find(self, name: str) -> Made | None: ...
    @query
    async def code(self) -> Annotated[str, Field(pattern=r"^\d$")]: ...


def test_a_service_without_a_fake_answers_from_its_annotations_and_the_test_says_so(capsys):
    async def work(ctx):
        cloud = ctx.service(Cloud)
        made = await cloud.find("a") or await cloud.create("a")
        return made.id, made.size.value, made.state, made.count, made.pair, made.tags, made.parent

    plainest = "stub", "small", "new", 4, (False, 0.0), {}, None
    assert said(work, services={Cloud: Cloud()}) == repr(plainest)
    assert "not checked for leaks or duplicates" in capsys.readouterr().out
    with pytest.raises(AssertionError, match=r"testing.stub\(Cloud, code=...\)"):
        said(lambda ctx: ctx.service(Cloud).code(), services={Cloud: Cloud()})


def test_a_stub_answers_as_it_is_told_and_keeps_its_calls():
    async def work(ctx):
        sql = ctx.service(Sql)
        with pytest.raises(TimeoutError, match="slow"):
            await sql.execute("a", 1)
        return await sql.exists("b"), await sql.quote("c")

    told = testing.stub(Sql, execute=TimeoutError("slow"), exists=True, quote=str.upper)
    ending = testing.simulate([JOB], controller(work, fakes={Sql: told}))
    assert ending.get(Job, "a").status.said == "(True, 'C')"
    assert ending.fakes[Sql].calls[1:3] == [("exists", "b"), ("quote", "c")]
    with pytest.raises(TypeError, match=r"Sql has no method exist\. It has: execute, exists"):
        testing.stub(Sql, exist=True)


def charge(card: Sensitive[str], *cents: int) -> str:
    raise AssertionError("a simulation calls no real function")


@query
async def rate(currency: str) -> float:
    raise AssertionError("a simulation calls no real function")


def test_a_function_is_recorded_and_is_never_called_in_a_simulation():
    async def work(ctx):
        return await ctx.call(rate, currency="EUR"), await ctx.call(charge, "marker-card", 1, 2)

    ending = testing.simulate([JOB], controller(work, fakes={rate: lambda _: 1.5}))
    assert ending.get(Job, "a").status.said == "(1.5, 'stub')"
    calls = next(each["calls"] for each in ending.records if each["record"] == "reconcile")
    assert [(each["call"], each["effect"], each["arguments"]) for each in calls[:2]] == [
        ("function.rate", False, {"currency": "EUR"}),
        ("function.charge", True, {"card": "[redacted 1]", "cents": [1, 2]}),
    ]
    with pytest.raises(AssertionError, match="write a def"):
        said(lambda ctx: ctx.call(lambda: 1))


class Queues:
    def __init__(self):
        self._ids = {}

    def create(self, name: str, key: Sensitive[str]) -> dict[str, Any]:
        return {"id": self._ids.setdefault(name, id(self)), "name": name}

    def delete(self, name: str) -> None:
        del self._ids[name]


class Lenient(Queues):
    def create(self, name, key):
        return super().create(name, key) | {"name": name.lower()}

    def delete(self, name):
        self._ids.pop(name, None)


def compared(fake, *, catches=KeyError, **options):
    async def calls(queues):
        await queues.create("A", "marker-key")
        await queues.delete("A")
        try:
            await queues.delete("A")
        except catches:
            return

    both = Controller(Job, services={Queues: Queues()}, fakes={Queues: fake})
    return testing.compare_fake(both, Queues, calls, **options)


def test_a_fake_is_compared_with_the_real_service():
    assert compared(Queues, ignore=["create.id"]) == 3
    with pytest.raises(AssertionError, match=r"\.id: real returns \d+, fake returns \d+"):
        compared(Queues)
    with pytest.raises(AssertionError) as raised:
        compared(Lenient, ignore=["create.id", "delete"])
    assert str(raised.value).splitlines()[1:] == [
        '''  1. create("A", "[redacted 1]").name: real returns "A", fake returns "a"''',
        """  3. delete("A"): real raises KeyError, fake returns null""",
    ]
    with pytest.raises(AssertionError, match="raises KeyError in both, which ended the calls"):
        compared(Queues, catches=ReconcileError, ignore=["create"])
