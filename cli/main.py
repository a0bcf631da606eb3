"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import gc
from pathlib import Path
from typing import Any

import click

from wakeline.cli import (
    log_commands,
    manager_options,
    operating_commands,
    options,
    setup_commands,
    vm_commands,
)
from wakeline.cli.options import option
from wakeline.cli.terminal import printable
from wakeline.errors import ApiError, SetupError
from wakeline.runtime.options import ClusterOptions


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (SetupError, ApiError) as error:
            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="wakeline", message="wakeline %(version)s")
def main() -> None:
    """An event-sourced Kubernetes controller.

    To try it, run `wakeline up`. To write an operator, run `wakeline new NAME`.
    Every option can also be set in the environment: --some-name is WAKELINE_SOME_NAME.
    """


@main.command()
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
    from wakeline.cli.up import Up

    Up(**given).run()


@main.command()
@options.cluster
@options.nats
@manager_options.log
@manager_options.watcher
@manager_options.process
def watch(**groups: Any) -> None:
    """Run the watcher, which publishes the cluster's changes to the log."""
    _serve(groups)


@main.command()
@options.cluster
@options.nats
@manager_options.log
@manager_options.worker
@manager_options.webhooks
@manager_options.vm
@manager_options.process
def reconcile(**groups: Any) -> None:
    """Run one worker, which reconciles. Workers share the objects."""
    _serve(groups)


@main.command()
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
    _serve(groups)


@main.command()
@options.cluster
@options.installation
@options.namespace
@option("--dry-run", is_flag=True, help="Print what would be adopted, and change nothing.")
def adopt(cluster: ClusterOptions, installation: str, namespace: str, dry_run: bool) -> None:
    """Take over controller101's running containers.

    It looks for them on the engine at DOCKER_HOST. No container is restarted.
    """
    from wakeline.cli import adoption

    if not adoption.adopt(cluster, installation, namespace, dry_run=dry_run):
        raise SystemExit(1)


@main.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and options.

    In bash: eval "$(wakeline completion bash)". In zsh the same, after compinit.
    In fish: wakeline completion fish | source
    """
    from click.shell_completion import shell_complete

    shell_complete(main, {}, "wakeline", "_WAKELINE_COMPLETE", f"{shell}_source")


for module in (setup_commands, log_commands, operating_commands, vm_commands):
    for command in module.COMMANDS:
        main.add_command(command)


def _serve(groups: dict[str, Any]) -> None:
    gc.disable()  # Importing makes next to no garbage. `serve` turns it on again.
    from wakeline.cli import serving

    serving.serve(**groups)
