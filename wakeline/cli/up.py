"""`wakeline up`."""

from pathlib import Path
from typing import Any

import click

from wakeline.cli.shared import options
from wakeline.cli.shared.options import option


@click.command()
@option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".wakeline",
    help="The folder for the stack's data. Starting again with the same folder resumes it.",
)
@option("--replicas", type=click.IntRange(1, 32), default=2, help="How many workers to run.")
@option(
    "--vm-driver",
    type=click.Choice(["docker", "fake"]),
    help="What runs the VMs.  [default: docker if an engine answers, else fake]",
)
# It reads no variable: one that is set for a real installation must not give a trial its hosts.
@click.option(
    "--hosts",
    type=options.FILE,
    help="Run the VMs on the hosts in this file. Here, WAKELINE_HOSTS is ignored.",
)
@option("--reload", is_flag=True, help="Restart the workers when a controller's code is saved.")
@options.drop_fields
@options.ui_port
@options.default_image
@options.controllers
def up(**given: Any) -> None:
    """Run a private cluster with Wakeline on it, until Ctrl-C.

    It starts an API server, NATS, the watcher, the workers and the web page. It never touches
    your kubeconfig or your cluster.
    """
    from wakeline.localstack.up import Up

    Up(**given).run()
