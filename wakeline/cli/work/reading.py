"""`wakeline history`, `log tail` and `log export`."""

import asyncio
import signal
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import click

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.support import tasks
from wakeline._internal.support.terminal import as_json, echo
from wakeline.cli.shared.options import FilterOptions
from wakeline.controller import Controller
from wakeline.errors import SetupError
from wakeline.events import gaps
from wakeline.events.browsing import browse
from wakeline.replay import files, standing, timeline
from wakeline.resource import kubectl_names
from wakeline.runtime import loading
from wakeline.runtime.options import NatsOptions, log_settings


@dataclass(frozen=True)
class Selection:
    wanted: FilterOptions
    controllers: Sequence[Controller[Any]]

    @classmethod
    def of(cls, wanted: FilterOptions, references: Sequence[str]) -> "Selection":
        return cls(wanted, [*loading.load(references), *loading.built_in()])

    def admits(self, record: Json) -> bool:
        wanted = self.wanted
        if record.get("leftOut"):  # Nobody knows what it was of, or from when.
            return True
        if not (wanted.since or 0) <= record["time"] <= (wanted.until or record["time"]):
            return False
        if record["record"] == "gap":
            return True
        given = (
            (wanted.namespace, "namespace"),
            (wanted.name, "name"),
            (wanted.cluster, "cluster"),
        )
        in_place = all(value in (None, record[field]) for value, field in given)
        return in_place and (wanted.kind is None or wanted.kind.lower() in self._names(record))

    def _names(self, record: Json) -> set[str]:
        models = {
            (each.__kind__.group, each.__kind__.name): each
            for controller in self.controllers
            for each in controller.models
        }
        model = models.get((record["group"], record["kind"]))
        if model is None:
            return _spellings_of_unknown(record["group"], record["kind"])
        return kubectl_names(model) | {c.name for c in self.controllers if c.kind == model.__kind__}


@cache
def _spellings_of_unknown(group: str, kind: str) -> set[str]:
    names = {kind.lower(), f"{kind.lower()}s"}
    return names | {f"{name}.{group}" for name in names}


def history(
    nats: NatsOptions, file: Path | None, selection: Selection, last: int, output: str
) -> None:
    records: list[Json] = []
    if file:
        records += (record for _, record in files.read(file) if selection.admits(record))
    else:
        read(nats, selection, records.append, past=True, follow=False)
    own = [number for number, record in enumerate(records) if record["record"] != "gap"]
    if not own:
        wanted = selection.wanted
        raise SetupError(
            f"{file or 'the log'} has nothing on {wanted.kind}/{wanted.name}: check the name, and "
            "the namespace (-n). A deleted object's events go after the watcher's --retention, "
            "or when the log is short of room"
        )
    left_out = [record for record in records if record.get("leftOut")]
    del records[: own[0]]
    if len({(r["cluster"], r["namespace"]) for r in records if r["record"] != "gap"}) > 1:
        raise SetupError("several objects have that name: choose one with -n or --cluster")
    key = Key.of(records[0])
    records = [each for each in records if each["record"] != "gap" or gaps.concerns(each, key)]
    records = list(gaps.during_lives(records))
    if output == "json":
        click.echo(as_json(records, indented=True))
    else:
        lines = timeline.story(records, last=last or None)
        if events := [record for record in records if record["record"] == "event"]:
            lines.append(f"now: {standing.of(events[-1])}")
            lines += (f"    after this edit: {x}" for x in standing.edits_behind_warnings(events))
        echo(*lines)
    _require_whole(left_out)


def tail(nats: NatsOptions, selection: Selection, output: str) -> None:
    narrator = timeline.Narrator()

    def show(record: Json) -> None:
        if output == "json":
            click.echo(as_json(record))
        else:
            echo(*narrator.tell(record).lines(named=True))

    read(nats, selection, show, past=selection.wanted.since is not None, follow=True)


def export(
    nats: NatsOptions, selection: Selection, file: Path, *, as_text: bool, follow: bool
) -> None:
    count, left_out = 0, list[Json]()
    with files.writing(None if str(file) == "-" else file, as_text=as_text) as write:

        def keep(record: Json) -> None:
            nonlocal count
            count += record["record"] != "gap"
            write(record)
            if record.get("leftOut"):
                left_out.append(record)

        read(nats, selection, keep, past=True, follow=follow)
    click.echo(f"exported {count} records{'' if count else ': check the filters'}", err=True)
    _require_whole(left_out)


def _require_whole(left_out: list[Json]) -> None:
    if left_out:
        raise SetupError(
            f"the result is incomplete: {len(left_out)} of its records cannot be read. "
            f"The first says: {left_out[0]['what']}"
        )


def read(
    nats: NatsOptions,
    selection: Selection,
    take: Callable[[Json], None],
    *,
    past: bool,
    follow: bool,
    greeting: str = "",
) -> None:
    """`greeting` is printed from the moment that Ctrl-C ends it well."""

    async def pass_on() -> None:
        settings, wanted = log_settings(nats), selection.wanted
        records = browse(settings, wanted.namespace, wanted.name, past=past, follow=follow)
        async with aclosing(records):
            async for found in records:
                if selection.admits(record := files.fit_or_gap(found)):
                    take(record)

    async def until_signalled() -> None:
        """A signal is how following ends well. Without `follow`, it is an interruption."""
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM) if follow else ():
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        if greeting:
            click.echo(greeting, err=True)
        await tasks.race(pass_on(), stop.wait())

    asyncio.run(until_signalled())
