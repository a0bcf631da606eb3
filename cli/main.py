"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import gc
from pathlib import Path
from typing import Any

import click

from wakeline.cli import log_commands, manager_options, operating_commands, options, values
from wakeline.cli.options import option
from wakeline.cli.terminal import printable
from wakeline.errors import ApiError, SetupError
from wakeline.runtime.options import ClusterOptions

_finalizer_policy = option(
    "--finalizer-policy",
    is_flag=True,
    help="Also a MutatingAdmissionPolicy that adds the finalizer at creation.",
)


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

    Start with `wakeline up`. Each option --some-name also reads WAKELINE_SOME_NAME.
    """


@main.command()
@option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".wakeline",
    help="Where the stack keeps its data. A second start resumes from it.",
)
@option("--replicas", type=click.IntRange(1, 32), default=2, help="How many workers to run.")
@option(
    "--vm-driver",
    type=click.Choice(["docker", "fake"]),
    help="[default: docker if an engine answers, else fake]",
)
@options.ui_port
@options.default_image
@options.controllers
def up(**given: Any) -> None:
    """Run a whole local stack in the foreground.

    It has its own API server, and never touches your kubeconfig or your cluster.
    """
    from wakeline.cli.up import Up

    Up(**given).run()


@main.command()
@options.cluster
@options.controllers
@_finalizer_policy
@options.namespace
@manager_options.selector
@options.installation
def install(
    cluster: ClusterOptions, controllers: tuple[str, ...], finalizer_policy: bool, **scope: str
) -> None:
    """Apply the controllers' CRDs."""
    from wakeline.cli import loading
    from wakeline.runtime import definitions

    loaded = loading.load(controllers)
    for name in definitions.install(cluster, loaded):
        click.echo(f"installed {name}")
    if finalizer_policy:
        for name in definitions.install_finalizer_policy(cluster, loaded, **scope):
            click.echo(f"installed the policy {name}")


@main.command()
@options.controllers
@option("--rbac", is_flag=True, help="Print the least roles that they need instead.")
@option(
    "--api-export-name",
    type=values.dotted_name,
    metavar="NAME",
    help="Print this kcp APIExport and its schemas instead.",
)
@_finalizer_policy
@option(
    "--policy-version",
    type=click.Choice(["v1", "v1beta1"]),
    default="v1",
    help="Of --finalizer-policy. Kubernetes 1.34 and 1.35 have v1beta1.",
)
@options.namespace
@manager_options.selector
@option(
    "--home",
    type=values.name,
    metavar="NAME",
    default="wakeline",
    help="The namespace of the service accounts and the Lease.",
)
@manager_options.lease_lock_name
@options.installation
@option("--output", "-o", type=click.Choice(["yaml", "json"]), default="yaml", help="The format.")
def manifests(
    controllers: tuple[str, ...],
    rbac: bool,
    api_export_name: str | None,
    finalizer_policy: bool,
    policy_version: str,
    namespace: str,
    selector: str,
    home: str,
    lease_lock_name: str | None,
    installation: str,
    output: str,
) -> None:
    """Print the controllers' CRDs."""
    from wakeline.cli import loading
    from wakeline.runtime import definitions
    from wakeline.runtime.finalizer_policy import documents as policies

    if sum(map(bool, (rbac, api_export_name, finalizer_policy))) > 1:
        raise click.UsageError("choose one of --rbac, --api-export-name and --finalizer-policy")
    loaded = loading.load(controllers)
    scope = {"installation": installation, "namespace": namespace}
    if api_export_name:
        documents = definitions.api_export(loaded, api_export_name)
    elif rbac:
        documents = definitions.rbac(loaded, home=home, lease_lock_name=lease_lock_name, **scope)
    else:
        documents = definitions.crds(loaded)
    if finalizer_policy:
        documents += policies(loaded, policy_version, selector=selector, **scope)
    click.echo(definitions.render(documents, output), nl=False)


@main.command()
@options.cluster
@options.nats
@manager_options.log
@manager_options.watcher
@manager_options.process
def watch(**groups: Any) -> None:
    """Publish the cluster's changes to the log."""
    _serve(groups)


@main.command()
@options.cluster
@options.nats
@manager_options.log
@manager_options.worker
@manager_options.vm
@manager_options.process
def reconcile(**groups: Any) -> None:
    """Run one worker. Start as many as you like."""
    _serve(groups)


@main.command()
@options.cluster
@options.nats
@manager_options.log
@manager_options.watcher
@manager_options.worker
@manager_options.vm
@manager_options.process
def run(**groups: Any) -> None:
    """Run the watcher and a worker in one process."""
    _serve(groups)


@main.command()
@options.cluster
@options.installation
@options.namespace
@option("--dry-run", is_flag=True, help="Only say what would be adopted.")
def adopt(cluster: ClusterOptions, installation: str, namespace: str, dry_run: bool) -> None:
    """Take over controller101's running containers.

    They are those on DOCKER_HOST, and none is restarted.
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


for module in (log_commands, operating_commands):
    for command in module.COMMANDS:
        main.add_command(command)


def _serve(groups: dict[str, Any]) -> None:
    gc.disable()  # Importing makes next to no garbage. `serve` turns it on again.
    from wakeline.cli import serving

    serving.serve(**groups)
