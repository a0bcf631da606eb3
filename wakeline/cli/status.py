"""`wakeline status`."""

import sys

import click

from wakeline.cli.shared import options
from wakeline.cli.shared.options import option
from wakeline.runtime.options import (
    NatsOptions,
    log_settings,
)


@click.command()
@option("--watch", "-w", is_flag=True, help="Refresh every 2 s, until Ctrl-C.")
@options.output
@options.nats
def status(watch: bool, output: str, nats: NatsOptions) -> None:
    """Show the watchers, the workers, and the objects that are stuck.

    It exits 1 if a process or a server has a problem. A stuck object alone does not count.
    """
    from wakeline.cli.work import surveying

    sys.exit(0 if surveying.show(log_settings(nats), output, watch=watch) else 1)
