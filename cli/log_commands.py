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
@option(
    "--last",
    type=click.IntRange(0),
    default=20,
    help="How many of the newest entries to show. 0 shows all.",
)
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

    Name the object as KIND/NAME, like vm/web, or with its namespace, like vm/shop/web.
    """
    from wakeline.cli import reading

    namespace = target.namespace or wanted.namespace
    wanted = replace(wanted, kind=target.kind, namespace=namespace, name=target.name)
    selection = _selection(wanted, controllers)
    reading.history(nats, file, selection, last, output)


@click.group()
def log() -> None:
    """Follow or export the recorded changes and reconciles."""


@log.command()
@options.filters
@options.output
@options.nats
@options.controllers
def tail(
    wanted: FilterOptions, output: str, nats: NatsOptions, controllers: tuple[str, ...]
) -> None:
    """Print changes and reconciles as they happen, from now or from --since."""
    from wakeline.cli import reading

    reading.tail(nats, _selection(wanted, controllers), output)


@log.command()
@click.argument("file", type=_PATH)
@options.filters
@option("--follow", is_flag=True, help="Keep adding new records until Ctrl-C.")
@option(
    "--format",
    "form",
    type=click.Choice(["msgpack", "jsonl"]),
    help="The file format.  [default: jsonl for -, *.jsonl and *.json; else msgpack]",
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
    """Save changes and reconciles to FILE, for `wakeline replay`. Use - for stdout."""
    from wakeline.cli import reading

    as_text = form == "jsonl" if form else file.suffix in (".jsonl", ".json") or str(file) == "-"
    reading.export(nats, _selection(wanted, controllers), file, as_text=as_text, follow=follow)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@options.controllers
@option(
    "--allow-inconclusive", is_flag=True, help="Exit 0 even if some reconciles cannot be compared."
)
@option(
    "--follow",
    is_flag=True,
    help="Instead of a FILE, replay the running workers' reconciles until Ctrl-C.",
)
@option(
    "--simulate",
    is_flag=True,
    help="Apply the users' changes in FILE to a simulated cluster. FILE may be manifests.",
)
@option(
    "--faults",
    default="",
    metavar="SCHEDULE",
    help="Simulate with these faults, such as crash-after:3.",
)
@option(
    "--strict",
    is_flag=True,
    help="Simulate, and fail on a lasting error or on a result unlike a fresh install's.",
)
@option(
    "--explore", is_flag=True, help="Search for bugs: simulate many times, with edits and faults."
)
@option(
    "--max-runs",
    type=click.IntRange(1),
    default=300,
    help="With --explore: how many simulations to run at most.",
)
@option("--no-derive", is_flag=True, help="With --explore: inject faults, but generate no edits.")
@option(
    "--allow-failure",
    is_flag=True,
    help="With --simulate or --explore: accept that a reconcile in FILE keeps failing.",
)
@option(
    "--until",
    "end",
    metavar="TIME",
    help="Run the simulated clock to this time, or for this long, like 3h. Schedules need it.",
)
@option(
    "--invariant",
    "invariants",
    multiple=True,
    metavar="FILE:FUNCTION",
    help="A function of yours that checks how each simulation ended.",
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
    """Run your current code on the recorded reconciles in FILE.

    It changes nothing in any cluster, and exits 1 if the code now behaves differently. The filters
    and the NATS options are for --follow, which is the only mode that needs a server.
    """
    from wakeline.cli import loading, replaying

    simulates = bool(simulate or faults or invariants or strict)
    if explore and faults:
        raise click.UsageError("--explore chooses its own faults: leave out --faults")
    if not explore and options.is_typed("no_derive"):
        raise click.UsageError("--no-derive is for --explore")
    if not (explore or simulates or end) and options.is_typed("allow_failure"):
        raise click.UsageError("--allow-failure is for --simulate and --explore")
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
            passed = simulating.simulate(faults, strict, allow_failure)
    else:
        passed = replaying.replay(file, loading.load(controllers), output, allow_inconclusive)
    sys.exit(0 if passed else 1)


COMMANDS = (history, log, replay)
