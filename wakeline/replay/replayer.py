"""Running today's code on each recorded reconcile, and comparing what it does."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from wakeline._internal.objects.documents import Json, clone
from wakeline._internal.objects.identity import TASK, Key
from wakeline._internal.reconciling.pending_changes import PendingChanges
from wakeline._internal.reconciling.scope import Scope
from wakeline.controller import Controller
from wakeline.errors import SetupError, encodable
from wakeline.replay import diffs, files, isolation
from wakeline.replay.clock import VirtualLoop
from wakeline.replay.earlier import records as earlier_records
from wakeline.replay.earlier.playback import EarlierPlayback, PruningAtOnce
from wakeline.replay.parallel import Block, in_order
from wakeline.replay.playback import OffTheRecord, Playback
from wakeline.replay.rebuilt_errors import NotRecorded
from wakeline_reconciler.execution import attempt, code_version
from wakeline_reconciler.execution.recording import outcome_fields

_BLOCK = 256


class Judgement(StrEnum):
    SAME = "same"
    DIVERGED = "diverged"
    INCONCLUSIVE = "inconclusive"
    SKIPPED = "skipped"
    """Another controller's, or it was cut off, or it ended before the controller was called."""


@dataclass(frozen=True)
class Finding:
    judgement: Judgement
    place: str
    controller: str
    key: str
    time: str
    trigger: str
    details: list[str]

    def lines(self) -> list[str]:
        about = f"{self.controller} {self.key} at {self.time}, after {self.trigger} ({self.place})"
        return [f"{self.judgement}: {about}", *(f"  {each}" for each in self.details)]


def replay(
    path: Path,
    controllers: Sequence[Controller[Any]],
    found: Callable[[Finding], None],
    processes: int = 1,
) -> Counter[str]:
    """Calls `found` for each reconcile that is not the same. Counts each judgement, and gaps."""
    counts = Counter[str]()
    stripe = partial(Replayer(controllers).stripe, path)

    def take(block: Block[Finding]) -> None:
        counts.update(block[0])
        for finding in block[1]:
            found(finding)

    if processes == 1:
        stripe(0, 1, take)
    else:
        for block in in_order(stripe, processes):
            take(block)
    if counts.total() == counts["gaps"] + counts[Judgement.SKIPPED]:
        raise SetupError(
            f"{path} holds no reconcile of {' or '.join(each.name for each in controllers)}: name "
            "the controller that wrote it with --controller, or use --simulate for events alone"
        )
    return counts


def summary(counts: Counter[str]) -> str:
    names = [*Judgement, "gaps"]
    return ", ".join(f"{counts[name]} {name}" for name in names if counts[name] or name == "same")


class Replayer:
    def __init__(self, controllers: Sequence[Controller[Any]]) -> None:
        self._controllers = {each.name: each for each in controllers}
        self._facts = {each.name: each.facts() for each in controllers}
        codes = {each.name: code_version.of(each) for each in controllers}
        self._sources = {file for code in codes.values() for file in code.function_files}
        self._versions = {
            name: {code.version, earlier_records.version_of(code)} - {None}
            for name, code in codes.items()
        }

    def _has_the_code_of(self, record: Json) -> bool:
        return record.get("code") in self._versions[record["controller"]]

    def stripe(
        self, path: Path, number: int, of: int, report: Callable[[Block[Finding]], None]
    ) -> None:
        isolation.apart(partial(self._stripe, path, number, of, report))

    def _stripe(
        self, path: Path, number: int, of: int, report: Callable[[Block[Finding]], None]
    ) -> None:
        entries = enumerate(files.read_unchecked(path))
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            for block, members in groupby(entries, key=lambda entry: entry[0] // _BLOCK):
                if block % of == number:
                    records = ((at, files.checked(path, at, each)) for _, (at, each) in members)
                    report(runner.run(self.block(records)))

    async def block(self, records: Iterable[tuple[str, Json]]) -> Block[Finding]:
        """Each record comes with its place. It needs a `VirtualLoop`."""
        counts, findings = Counter[str](), []
        for place, record in records:
            counts["gaps"] += record["record"] == "gap"
            if record["record"] != "reconcile":
                continue
            judgement, details = await self._judge_record(record)
            counts[judgement] += 1
            if judgement in (Judgement.DIVERGED, Judgement.INCONCLUSIVE):
                time = datetime.fromtimestamp(record["time"], UTC).isoformat(
                    timespec="milliseconds"
                )
                about = (record["controller"], str(Key.of(record)), time, record["trigger"])
                findings.append(Finding(judgement, place, *about, [*map(encodable, details)]))
        return counts, findings

    async def fails_again(self, record: Json) -> bool:
        """Whether the code still ends this reconcile with its recorded error."""
        controller = self._controllers[record["controller"]]
        if self._has_the_code_of(record):
            return True
        playback, _ = await self._play(controller, record)
        return bool(playback.error == record["outcome"]["error"])

    async def _judge_record(self, record: Json) -> tuple[Judgement, list[str]]:
        controller = self._controllers.get(record["controller"])
        was_called = record["object"] or record["kind"] == TASK
        if controller is None or not was_called or record.get("cutOff"):
            return Judgement.SKIPPED, []
        playback, (judgement, details) = await self._play(controller, record)
        is_changed = not self._has_the_code_of(record)
        if judgement is not Judgement.SAME and not is_changed and _lacks_something(record):
            # The same code does the same with the real values, unless it acts on chance.
            _, again = await self._play(controller, record)
            if again == (judgement, details):
                return Judgement.SAME, []
        if judgement is Judgement.SAME and playback.computed.keys and is_changed:
            hidden = ", ".join(sorted(playback.computed.keys))
            why = f"the same, but the record hides a Secret's {hidden}, and the code has changed"
            return Judgement.INCONCLUSIVE, [why]
        return judgement, details

    async def _play(
        self, controller: Controller[Any], record: Json
    ) -> tuple[Playback, tuple[Judgement, list[str]]]:
        playback: Playback
        scope_type = Scope
        if earlier_records.is_earlier(record):
            record = earlier_records.converted(record, controller)
            playback = EarlierPlayback(record, self._sources, controller)
            if earlier_records.rules_of(record) < earlier_records.LAST_RULES:
                scope_type = PruningAtOnce
        else:
            playback = Playback(record, self._sources)
        scope = scope_type(
            self._facts[controller.name],
            playback,
            record["installation"],
            datetime.fromtimestamp(record["time"], UTC),
            controller.settings | record["settings"],
            clone(record["state"]),
            attempt=record["attempt"],
        )
        return playback, await _judge(controller, record, playback, scope)


def _lacks_something(record: Json) -> bool:
    """Whether the code was given more than the record holds: a secret, or a library's error."""
    errors = (call["error"] for call in record["calls"] if "error" in call)
    return record["redacted"] or any("ReconcileError" not in each["types"] for each in errors)


async def _judge(
    controller: Controller[Any], record: Json, backend: Playback, scope: Scope
) -> tuple[Judgement, list[str]]:
    try:
        if record["kind"] != TASK:
            scope.pending = PendingChanges(controller.resource, record["object"], backend)
            outcome = await attempt.reconcile(controller, scope, record["deadline"])
        elif task := controller.tasks.get(record["name"]):
            outcome = await attempt.run_task(task, scope, record["deadline"])
        else:
            return Judgement.DIVERGED, [f"no longer has the periodic task {record['name']}"]
    except NotRecorded as part:
        backend.unanswered = f"reads the `{part}` of an error's answer, which was not recorded"
    except (OffTheRecord, BaseExceptionGroup):
        pass
    else:
        backend.finish()
        recorded = backend.computed.filled_in(record["outcome"])
        backend.differences += diffs.lines(recorded, outcome_fields(outcome, scope))
    backend.error = next((each.message for each in reversed(scope.notices) if each.warning), None)
    if backend.differences and record["redacted"]:
        return Judgement.INCONCLUSIVE, [
            "a redacted value may be the cause of:",
            *backend.differences,
        ]
    if backend.differences:
        return Judgement.DIVERGED, backend.differences
    return (
        (Judgement.INCONCLUSIVE, [backend.unanswered])
        if backend.unanswered
        else (Judgement.SAME, [])
    )
