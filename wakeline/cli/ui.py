"""`wakeline ui`."""

from pathlib import Path

import click

from wakeline.cli.shared import options, values
from wakeline.cli.shared.options import option
from wakeline.runtime.options import (
    NatsOptions,
    log_settings,
)


@click.command()
@options.exported_log
@options.ui_port
@option(
    "--ui-token",
    type=values.token,
    metavar="TEXT",
    help="The token that the page asks for.  [default: a new one, printed in the link]",
)
@options.nats
@options.controllers
def ui(
    file: Path | None,
    ui_port: int,
    ui_token: str | None,
    nats: NatsOptions,
    controllers: tuple[str, ...],
) -> None:
    """Serve a read-only web page of a running installation, or of an exported log.

    With --file, pass --controller to see your kinds' columns and short names. A running
    installation reports those itself.
    """
    from wakeline.runtime import loading
    from wakeline.runtime.status import kinds
    from wakeline.ui import server

    def announce(link: str) -> None:
        click.echo(f"Open {link}\nCtrl-C stops the page.")

    known = kinds.described([*loading.load(controllers if file else ()), *loading.built_in()])
    server.run(file or log_settings(nats), known, ui_port, ui_token, announce)
