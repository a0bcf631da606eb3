"""`wakeline retry`."""

import asyncio
import shlex

import click

from wakeline._internal.objects.identity import DEFAULT_CLUSTER, Key
from wakeline._internal.support.terminal import as_json, echo
from wakeline.controller import PAUSED
from wakeline.errors import SetupError
from wakeline.events.log import LogSettings
from wakeline.events.reports import RetryAnswer, RetryRequest
from wakeline.runtime.status import overview
from wakeline.runtime.status.client import connected


def retry(settings: LogSettings, request: RetryRequest, output: str) -> None:
    async def ask() -> list[RetryAnswer]:
        async with connected(settings) as status_client:
            return await status_client.retry(request)

    if not (answers := asyncio.run(ask())):
        raise SetupError("no worker answers: start `wakeline reconcile`")
    retried = sorted(name for each in answers for name in each.retried)
    if not (count := sum(each.count for each in answers)):
        _explain_none(request, answers)
    if output == "json":
        click.echo(as_json({"count": count, "retried": retried}, indented=True))
    else:
        lines = [f"retrying {name}" for name in retried] or ["nothing is failing"]
        echo(*lines, *[f"and {count - len(retried)} more"] * (count > len(retried)))
    if not request.name:
        _require_every_worker(answers)


def _explain_none(request: RetryRequest, answers: list[RetryAnswer]) -> None:
    target = f"{request.kind}/{request.name}"
    if paused := [key for each in answers for key in each.paused]:
        raise SetupError(f"{paused[0]} is paused: resume it with `{_resume(target, paused[0])}`")
    _require_every_worker(answers)
    if request.name:
        raise SetupError(
            f"no worker holds a {request.kind} named {request.name}: check the kind, the name and "
            "the namespace, as in vm/shop/web"
        )


def _resume(target: str, key: Key) -> str:
    place = [f"--namespace={key.namespace}"] * bool(key.namespace)
    place += [f"--context={key.cluster}"] * (key.cluster != DEFAULT_CLUSTER)
    return shlex.join(["kubectl", *place, "annotate", target, f"{PAUSED}-"])


def _require_every_worker(answers: list[RetryAnswer]) -> None:
    if silent := overview.silent_peers([each.worker for each in answers if each.worker]):
        raise SetupError(f"{', '.join(sorted(silent))} did not answer: see `wakeline status`")
