"""The commands that read a log, live or from a file."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wakeline.cli import options, values
from wakeline.cli.options import FilterOptions, option
from wakeline.runtime.options import NatsOptions

if TYPE_CHECKING:
    from wakeline.cli.reading import Selection

_PATH = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


def _selection(wanted: FilterOptions, controllers: tuple[str, ...]) -> "Selection":
    from wakeline.cli import loading, reading

    return reading.Selection(wanted, [*loading.load(controllers), *loading.built_in()])


@click.command()
@click.argument("target", metavar="KIND/NAME", type=values.target)
@options.place_filters
@options.exported_log
@option("--last", type=click.IntRange(0), default=20, help="Show so many entries. 0 is all.")
@options.output
@options.nats
@options.controllers
def history(
    target: values.Target,
    wanted: FilterOptions,
    file: Path | None,
    last: int,
    output: str,
    nats: NatsOptions,
    controllers: tuple[str, ...],
) -> None:
    """Show one object's changes and reconciles.

    Name it like vm/test-vm, or with its namespace: vm/shop/web.
    """
    from wakeline.cli import reading

    namespace = target.namespace or wanted.namespace
    wanted = replace(wanted, kind=target.kind, namespace=namespace, name=target.name)
    selection = _selection(wanted, controllers)
    reading.history(nats, file, selection, last, output)


@click.group()
def log() -> None:
    """Follow or save the events and the journal."""


@log.command()
@options.filters
@options.output
@options.nats
@options.controllers
def tail(
    wanted: FilterOptions, output: str, nats: NatsOptions, controllers: tuple[str, ...]
) -> None:
    """Print records as they come, from now or from --since."""
    from wakeline.cli import reading

    reading.tail(nats, _selection(wanted, controllers), output)


@log.command()
@click.argument("file", type=_PATH)
@options.filters
@option("--follow", is_flag=True, help="Go on until Ctrl-C.")
@option(
    "--format",
    "form",
    type=click.Choice(["msgpack", "jsonl"]),
    help="[default: jsonl for - and for a name that ends in .jsonl or .json]",
)
@options.nats
@options.controllers
def export(
    file: Path,
    wanted: FilterOptions,
    follow: bool,
    form: str | None,
    nats: NatsOptions,
    controllers: tuple[str, ...],
) -> None:
    """Save records to FILE, for `wakeline replay`."""
    from wakeline.cli import reading

    as_text = form == "jsonl" if form else file.suffix in (".jsonl", ".json") or str(file) == "-"
    reading.export(nats, _selection(wanted, controllers), file, as_text=as_text, follow=follow)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@options.controllers
@option("--allow-inconclusive", is_flag=True, help="Do not fail for what cannot be judged.")
@option("--follow", is_flag=True, help="Replay the live journal, in place of FILE, until Ctrl-C.")
@option("--simulate", is_flag=True, help="Play only the outside changes. FILE may hold manifests.")
@option("--faults", default="", metavar="SCHEDULE", help="Simulate these, as --explore names them.")
@option(
    "--strict",
    is_flag=True,
    help="Simulate, and fail if a reconcile keeps failing, or it ends unlike a fresh install.",
)
@option("--explore", is_flag=True, help="Simulate again and again, with edits and faults.")
@option("--max-runs", type=click.IntRange(1), default=300, help="For --explore.")
@option("--no-derive", is_flag=True, help="Explore FILE as it is, and derive no edits from it.")
@option("--allow-failure", is_flag=True, help="Explore FILE although a reconcile keeps failing.")
@option(
    "--until",
    "end",
    metavar="TIME",
    help="Simulate up to this time, or for so long, like 3h. For a controller with a schedule.",
)
@option(
    "--invariant",
    "invariants",
    multiple=True,
    metavar="FILE:FUNCTION",
    help="A check of each simulation's ending.",
)
@options.output
@options.filters_from_now_on
@options.nats
def replay(
    file: Path | None,
    controllers: tuple[str, ...],
    allow_inconclusive: bool,
    follow: bool,
    simulate: bool,
    faults: str,
    strict: bool,
    explore: bool,
    max_runs: int,
    no_derive: bool,
    allow_failure: bool,
    end: str | None,
    invariants: tuple[str, ...],
    output: str,
    wanted: FilterOptions,
    nats: NatsOptions,
) -> None:
    """Run today's code on each reconcile in FILE.

    It causes no effect, and exits 1 on a difference. Only --follow needs a server, and takes the
    filters and the options for NATS.
    """
    from wakeline.cli import loading, replaying

    simulates = bool(simulate or faults or invariants or strict)
    if explore and faults:
        raise click.UsageError("--explore chooses its own faults: leave out --faults")
    if not explore and any(map(options.is_typed, ("no_derive", "allow_failure"))):
        raise click.UsageError("--no-derive and --allow-failure are for --explore")
    end = end if options.is_typed("end") else None
    if file is None and (explore or simulates or end or not follow):
        raise click.UsageError("name a FILE. To replay the live journal, pass --follow alone")
    if file is None:
        selection, loaded = _selection(wanted, controllers), loading.load(controllers)
        passed = replaying.follow(nats, selection, loaded, output, allow_inconclusive)
    elif options.is_typed("follow"):
        raise click.UsageError("--follow replays the live journal: leave out FILE")
    elif any(map(options.is_typed, ("kind", "name", "namespace", "cluster", "since"))):
        raise click.UsageError("filters are for --follow: to narrow a FILE, export it with them")
    elif explore or simulates or end:
        from wakeline.cli.simulating import Simulating

        simulating = Simulating(file, controllers, invariants, end, output)
        if explore:
            passed = simulating.explore(max_runs, not no_derive, allow_failure)
        else:
            passed = simulating.simulate(faults, strict)
    else:
        passed = replaying.replay(file, loading.load(controllers), output, allow_inconclusive)
    sys.exit(0 if passed else 1)


COMMANDS = (history, log, replay)
