"""`wakeline run`."""

import gc
from typing import Any

import click

from wakeline.cli.shared import manager_options, options


@click.command()
@options.cluster
@options.nats
@manager_options.log
@manager_options.watcher
@manager_options.worker
@manager_options.webhooks
@manager_options.vm
@manager_options.process
def run(**groups: Any) -> None:
    """Run the watcher and a worker in one process.

    With --nats embedded it starts a private NATS too, and needs only a kubeconfig.
    """
    gc.disable()  # Importing makes next to no garbage. `serve` turns it on again.
    from wakeline.cli.work import serving

    serving.serve(**groups)
