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
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.controllers
@option("--allow-inconclusive", is_flag=True, help="Do not fail for what cannot be judged.")
@option("--simulate", is_flag=True, help="Play only the outside changes. FILE may hold manifests.")
@option("--faults", default="", metavar="SCHEDULE", help="Simulate these, as --explore names them.")
@option("--explore", is_flag=True, help="Simulate again and again, with crashes and other faults.")
@option("--max-runs", type=click.IntRange(1), default=300, help="For --explore.")
@option(
    "--invariant",
    "invariants",
    multiple=True,
    metavar="FILE:FUNCTION",
    help="A check of each simulation's ending.",
)
@options.output
def replay(
    file: Path,
    controllers: tuple[str, ...],
    allow_inconclusive: bool,
    simulate: bool,
    faults: str,
    explore: bool,
    max_runs: int,
    invariants: tuple[str, ...],
    output: str,
) -> None:
    """Run today's code on each reconcile in FILE.

    It needs no server, and exits 1 on a difference.
    """
    from wakeline.cli.replaying import Replaying

    if explore and faults:
        raise click.UsageError("--explore chooses its own faults: leave out --faults")
    replaying = Replaying(file, controllers, invariants, output)
    if explore:
        passed = replaying.explore(max_runs)
    elif simulate or faults or invariants:
        passed = replaying.simulate(faults)
    else:
        passed = replaying.replay(allow_inconclusive)
    sys.exit(0 if passed else 1)


COMMANDS = (history, log, replay)
