"""What `preview` and `hand-back` print."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing
from typing import Any, NamedTuple

from wakeline._internal.reconciling.registrations import Predecessor
from wakeline._internal.support.terminal import as_json, echo
from wakeline.controller import Controller
from wakeline.kube.cluster import Cluster
from wakeline.kube.clusters import Contexts
from wakeline.runtime import log_records
from wakeline.runtime.options import ClusterOptions
from wakeline.takeover.hand_back import HandBack
from wakeline.takeover.preview import Preview, Previewed
from wakeline.takeover.snapshot import Snapshot


class Scope(NamedTuple):
    cluster: ClusterOptions
    controllers: Sequence[Controller[Any]]
    namespace: str
    selector: str


def preview(scope: Scope, installation: str) -> bool:
    """Returns whether nothing stands in the way."""
    log_records.scrub_from_now_on()

    async def show(controller: Controller[Any], cluster: Cluster) -> bool:
        counts = Counter[str]()
        async with AsyncExitStack() as cleanup:
            looking = Preview(controller, Snapshot(cluster, scope.namespace), installation, cleanup)
            async for each in looking.objects(scope.selector):
                echo(f"{controller.kind.name} {each.key}", *(f"  {x}" for x in _lines(each)))
                counts.update(_tally(each))
        if not counts:
            echo(f"Nothing was previewed: there is no {controller.kind.name} in that scope.")
            return False
        echo("", _summary(counts))
        if others := looking.traces.other_finalizers:
            echo(f"These finalizers seem to be someone else's, and stay: {', '.join(others)}")
        if controller.former_finalizers and not controller.cleaner:
            echo("The controller has no `finalize`, so nothing replaces the earlier clean-up.")
        problems = list(_lacking(controller, looking.traces.found))
        if objection := await looking.objection_to_the_crd():
            problems.append(f"The new CRD cannot be installed as it is: {objection}")
        if problems:
            echo(*problems)
        return not (problems or counts["failing"] or counts["unknown"])

    return _for_each(scope, show)


def hand_back(scope: Scope) -> bool:
    """Returns whether every object is the earlier operator's again."""

    async def give(controller: Controller[Any], cluster: Cluster) -> bool:
        giving = HandBack(controller, Snapshot(cluster, scope.namespace))
        results = [each async for each in giving.objects(scope.selector)]
        for each in results:
            echo(f"{controller.kind.name} {each.key}: {each.problem or each.remark}")
        given = {each.key for each in results if not each.problem}
        if given and await giving.is_taken_again(Snapshot(cluster, scope.namespace), given):
            echo("A worker has taken them again. Stop every worker, and run this once more.")
            return False
        echo(f"Handed back: {len(given)} of the {len(results)} objects that {controller.name} had.")
        return len(given) == len(results)

    return _for_each(scope, give)


def _for_each(scope: Scope, work: Callable[[Controller[Any], Cluster], Awaitable[bool]]) -> bool:
    async def on_all() -> list[bool]:
        async with aclosing(Contexts(scope.cluster.kubeconfig, scope.cluster.contexts)) as clusters:
            return [await work(x, cluster) for cluster in clusters.homes for x in scope.controllers]

    return all(asyncio.run(on_all()))


def _lines(previewed: Previewed) -> Iterator[str]:
    yield from previewed.actions
    if previewed.failure:
        yield f"FAILS: {previewed.failure}"
    elif previewed.unknown:
        yield f"UNKNOWN from here on: {previewed.unknown}"
    elif not previewed.actions:
        yield "nothing to do"


def _tally(previewed: Previewed) -> dict[str, int]:
    return {
        "objects": 1,
        "failing": bool(previewed.failure),
        "unknown": bool(previewed.unknown),
        "deletions": previewed.deletions,
        "restarts": previewed.restarts,
    }


def _summary(counts: Counter[str]) -> str:
    return (
        f"Objects: {counts['objects']}, of which {counts['failing']} would fail and "
        f"{counts['unknown']} are unknown. Deletions: {counts['deletions']}. "
        f"Workloads that restart: {counts['restarts']}. Nothing was changed."
    )


def _lacking(controller: Controller[Any], found: Predecessor) -> Iterator[str]:
    if found != (controller.predecessor or Predecessor()):
        finalizers, managers = (
            ", ".join(map(as_json, each)) for each in (found.finalizers, found.field_managers)
        )
        yield "An earlier operator has these objects. Give the controller this, and preview again:"
        yield f"  .takes_over(finalizers=[{finalizers}], field_managers=[{managers}])"
