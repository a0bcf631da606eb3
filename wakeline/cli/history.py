"""`wakeline history`."""

from dataclasses import replace
from pathlib import Path

import click

from wakeline.cli.shared import options, values
from wakeline.cli.shared.options import FilterOptions, option
from wakeline.runtime.options import NatsOptions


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
    from wakeline.cli.work import reading

    namespace = target.namespace or wanted.namespace
    wanted = replace(wanted, kind=target.kind, namespace=namespace, name=target.name)
    selection = reading.Selection.of(wanted, controllers)
    reading.history(nats, file, selection, last, output)
