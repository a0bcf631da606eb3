"""An UptimeCheck requests a URL every few minutes, and keeps the last few results."""

from datetime import timedelta

import httpx
from pydantic import AwareDatetime, Field

from wakeline import Context, Controller, Model, Requeue, Resource, Status, query

SAMPLES = [
    {
        "apiVersion": "uptime.example.com/v1",
        "kind": "UptimeCheck",
        "metadata": {"name": "home-page"},
        "spec": {"url": "https://www.example.com/", "everyMinutes": 5, "keep": 3},
    }
]


class CheckSpec(Model):
    url: str
    every_minutes: int = 10
    keep: int = 5
    suspend: bool = False


class Result(Model):
    at: AwareDatetime
    url: str
    is_up: bool


class CheckStatus(Status):
    results: list[Result] = Field(default_factory=list)
    """Oldest first."""


class UptimeCheck(Resource, group="uptime.example.com", version="v1"):
    spec: CheckSpec
    status: CheckStatus


class Prober:
    @query
    async def is_up(self, url: str) -> bool:
        try:
            async with httpx.AsyncClient(timeout=10) as client:
                return (await client.head(url)).status_code < 400
        except (httpx.HTTPError, httpx.InvalidURL, ValueError):
            return False


class FakeProber:
    def __init__(self) -> None:
        self.down: set[str] = set()

    async def is_up(self, url: str) -> bool:
        return url not in self.down


def problem_with(spec: CheckSpec) -> str | None:
    if not spec.url.startswith(("http://", "https://")) or len(spec.url) > 2000:
        return "spec.url must be an HTTP URL of up to 2000 characters"
    if not 1 <= spec.every_minutes <= 1440:
        return "spec.everyMinutes must be from 1 to 1440"
    if not 1 <= spec.keep <= 50:
        return "spec.keep must be from 1 to 50"
    return None


async def reconcile(check: UptimeCheck, ctx: Context) -> Requeue | None:
    spec, status = check.spec, check.status
    if problem := problem_with(spec):
        ctx.set_condition("Ready", False, "InvalidSpec", problem)
        return None
    status.results = status.results[-spec.keep :]
    if spec.suspend:
        ctx.set_condition("Ready", False, "Suspended")
        return None

    interval = timedelta(minutes=spec.every_minutes)
    last = status.results[-1] if status.results else None
    if last is None or last.url != spec.url or last.at + interval <= ctx.now():
        is_up = await ctx.service(Prober).is_up(spec.url)
        last = Result(at=ctx.now().replace(microsecond=0), url=spec.url, is_up=is_up)
        status.results = [*status.results, last][-spec.keep :]
    ctx.set_condition("Ready", True, "Scheduled")
    return Requeue(at=last.at + interval)


def make() -> Controller:
    checks = Controller(UptimeCheck, services={Prober: Prober()}, fakes={Prober: FakeProber})
    checks.reconcile(reconcile)
    return checks
