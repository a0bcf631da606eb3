"""`wakeline log`."""

from pathlib import Path

import click

from wakeline.cli.shared import options
from wakeline.cli.shared.options import FilterOptions, option
from wakeline.runtime.options import NatsOptions

_PATH = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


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
    from wakeline.cli.work import reading

    reading.tail(nats, reading.Selection.of(wanted, controllers), output)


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
    from wakeline.cli.work import reading

    as_text = form == "jsonl" if form else file.suffix in (".jsonl", ".json") or str(file) == "-"
    reading.export(
        nats, reading.Selection.of(wanted, controllers), file, as_text=as_text, follow=follow
    )
