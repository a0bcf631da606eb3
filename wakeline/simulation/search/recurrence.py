"""Whether a simulation of an exported log has met the failures that the log records."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline.controller import Controller
from wakeline.replay.clock import VirtualLoop
from wakeline.replay.replayer import Replayer
from wakeline.simulation.ending import Ending
from wakeline.simulation.incident import Incident, likeness
from wakeline.simulation.trace import Failure


def problems(
    incident: Incident, ending: Ending, controllers: Sequence[Controller[Any]]
) -> Iterator[str]:
    for record in incident.failures:
        again = [each for each in ending.evidence.trace.every_failure if _is_as_in(record, each)]
        lasting = [each for each in ending.evidence.failures if _is_as_in(record, each)]
        if unmended := lasting or [each for each in again if each.is_a_crash]:
            yield f"the incident happens again: {unmended[0]}"
        elif not again and _still_fails(record, controllers):
            yield (
                f"the incident cannot be checked: the code still fails on the recorded reconcile "
                f'of {record["kind"]} {Key.of(record)}, with "{record["outcome"]["error"]}", but '
                "the simulation does not. Its cause is what a service answered, what the record "
                "hides, or the timing. Make a fake or a manifest give that cause"
            )


def notes(incident: Incident, ending: Ending) -> Iterator[str]:
    for record in incident.failures:
        what = f"{record['kind']} {Key.of(record)}: {record['outcome']['error']}"
        if any(_is_as_in(record, each) for each in ending.evidence.trace.every_failure):
            yield f"this recorded failure happened again: {what}"
        else:
            yield f"this recorded failure did not happen: {what}"


def _is_as_in(record: Json, failure: Failure) -> bool:
    is_alike = likeness(failure.message) == likeness(record["outcome"]["error"])
    return is_alike and failure.key == Key.of(record)


def _still_fails(record: Json, controllers: Sequence[Controller[Any]]) -> bool:
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(Replayer(controllers).fails_again(record))
