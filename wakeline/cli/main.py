"""The `wakeline` program, which gathers the commands."""

from typing import Any

import click

from wakeline._internal.support.terminal import printable
from wakeline.cli.adopt import adopt
from wakeline.cli.backups import backups
from wakeline.cli.completion import completion
from wakeline.cli.console import console
from wakeline.cli.doctor import doctor
from wakeline.cli.drain import drain
from wakeline.cli.hand_back import hand_back
from wakeline.cli.history import history
from wakeline.cli.import_crd import import_crd
from wakeline.cli.install import install
from wakeline.cli.kept import kept
from wakeline.cli.log import log
from wakeline.cli.logs import logs
from wakeline.cli.lost_host import lost_host
from wakeline.cli.manifests import manifests
from wakeline.cli.migrate import migrate
from wakeline.cli.new import new
from wakeline.cli.preview import preview
from wakeline.cli.reconcile import reconcile
from wakeline.cli.replay import replay
from wakeline.cli.retry import retry
from wakeline.cli.run import run
from wakeline.cli.status import status
from wakeline.cli.ui import ui
from wakeline.cli.up import up
from wakeline.cli.upgrade_storage import upgrade_storage
from wakeline.cli.watch import watch
from wakeline.errors import ApiError, SetupError

_COMMANDS = (
    adopt,
    backups,
    completion,
    console,
    doctor,
    drain,
    hand_back,
    history,
    import_crd,
    install,
    kept,
    log,
    logs,
    lost_host,
    manifests,
    migrate,
    new,
    preview,
    reconcile,
    replay,
    retry,
    run,
    status,
    ui,
    up,
    upgrade_storage,
    watch,
)


class _Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (SetupError, ApiError) as error:
            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None


@click.group(
    cls=_Program, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="wakeline", message="wakeline %(version)s")
def main() -> None:
    """An event-sourced Kubernetes controller.

    To try it, run `wakeline up`. To write an operator, run `wakeline new NAME`.
    Every option can also be set in the environment: --some-name is WAKELINE_SOME_NAME.
    """
