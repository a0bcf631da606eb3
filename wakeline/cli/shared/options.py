"""The options that many commands share. A command takes each group as one object."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from wakeline.cli.shared import values
from wakeline.runtime.options import ClusterOptions, NatsOptions

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def option(*names: str, help: str, also: tuple[str, ...] = (), **settings: Any) -> Decorator:
    """`--some-name` also reads WAKELINE_SOME_NAME, and then the variables in `also`."""
    flag = next(name for name in names if name.startswith("--"))
    variable = "WAKELINE_" + flag[2:].upper().replace("-", "_")
    settings.setdefault("show_default", settings.get("default") not in ("", None))
    if isinstance(settings.get("type"), click.IntRange):
        settings.setdefault("metavar", "N")
    return click.option(*names, help=help, envvar=[variable, *also], **settings)


def is_typed(parameter: str) -> bool:
    """Whether it is on the command line. Its variable may be set for the sake of other commands."""
    source = click.get_current_context().get_parameter_source(parameter)
    return source is click.core.ParameterSource.COMMANDLINE


def several(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for add in reversed(options):
            command = add(command)
        return command

    return decorate


def group(argument: str, holder: Any, *options: Decorator) -> Decorator:
    """`holder` is a dataclass. It takes each option of the command that is one of its fields."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def bundled(**given: Any) -> Any:
            bundle = holder(
                **{f.name: given.pop(f.name) for f in fields(holder) if f.name in given}
            )
            return command(**given, **{argument: bundle})

        return several(*options)(bundled)

    return decorate


controllers = option(
    "--controller",
    "controllers",
    type=values.Words(),
    multiple=True,
    default=["vm"],
    metavar="NAME|MODULE:ATTRIBUTE|FILE",
    help="The controller: a .py file, module:attribute, vm or at. Repeat it for several.",
)
namespace = option(
    "--namespace",
    "-n",
    type=values.label,
    metavar="NAME",
    default="",
    help="Limit the controllers to this namespace.",
)
output = option(
    "--output", "-o", type=click.Choice(["text", "json"]), default="text", help="The output format."
)
api_export = option(
    "--api-export-name",
    type=values.dotted_name,
    metavar="NAME",
    help="Serve the workspaces that bind this kcp APIExport.",
)
installation = option(
    "--installation",
    type=values.name,
    metavar="NAME",
    default="wakeline",
    help="Names this set of watchers and workers. Give each operator its own.",
)


cluster = group(
    "cluster",
    ClusterOptions,
    option(
        "--kubeconfig",
        metavar="FILE",
        help="The kubeconfig.  [default: the one that kubectl would use]",
    ),
    option(
        "--context",
        "contexts",
        multiple=True,
        metavar="NAME",
        help="A context of the kubeconfig. Repeat it to serve several clusters.",
    ),
)


nats = group(
    "nats",
    NatsOptions,
    option(
        "--nats",
        "urls",
        multiple=True,
        default=["nats://127.0.0.1:4222"],
        metavar="URL",
        help="The URL of NATS, or the word embedded. For a NATS cluster, separate URLs by commas.",
    ),
    option("--nats-credentials", type=FILE, help="A NATS .creds file."),
    option("--nats-ca", type=FILE, help="Require TLS to NATS, with a certificate from this CA."),
    option("--nats-cert", type=FILE, help="A client certificate for NATS."),
    option("--nats-key", type=FILE, help="The private key of --nats-cert."),
    installation,
)


exported_log = option(
    "--file",
    "-f",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Read a file from `wakeline log export`, instead of NATS.",
)
ui_port = option(
    "--ui-port",
    type=click.IntRange(0, 65535),
    default=0,
    show_default=False,
    metavar="PORT",
    help="The web page's port, on 127.0.0.1.  [default: a free one]",
)
default_image = option(
    "--default-image",
    default="nginx:stable",
    metavar="IMAGE",
    help="The image for a VM that has no spec.image.",
)


@dataclass(frozen=True)
class FilterOptions:
    namespace: str | None
    cluster: str | None
    since: float | None
    until: float | None = None
    kind: str | None = None
    name: str | None = None


any_namespace = option("--namespace", "-n", metavar="NAME", help="Only objects in this namespace.")
any_cluster = option(
    "--cluster", metavar="NAME", help="Only objects in this context or kcp workspace."
)
_PLACE = (
    any_namespace,
    any_cluster,
    option(
        "--since",
        type=values.moment,
        metavar="TIME",
        help="Only records from this time on: an age like 2h, or a time like 2026-01-31T09:00:00Z.",
    ),
)
_UNTIL = option(
    "--until",
    type=values.moment,
    metavar="TIME",
    help="Only records up to this time, written as for --since.",
)
_OBJECT = (
    option("--kind", metavar="KIND", help="Only objects of this kind, spelt as for kubectl."),
    option("--name", metavar="NAME", help="Only objects with this name."),
)
place_filters = group("wanted", FilterOptions, *_PLACE, _UNTIL)
filters = group("wanted", FilterOptions, *_OBJECT, *_PLACE, _UNTIL)
filters_from_now_on = group("wanted", FilterOptions, *_OBJECT, *_PLACE)
drop_fields = click.option(
    "--drop-fields",
    is_flag=True,
    help="Install a CRD even though stored objects would lose fields that the model lacks.",
)

finalizer_policy = option(
    "--finalizer-policy",
    is_flag=True,
    help="Include a MutatingAdmissionPolicy that adds the finalizer when an object is created.",
)
the_vm = several(
    click.argument("target", metavar="vm/NAME", type=values.vm_target),
    option(
        "--namespace",
        "-n",
        type=values.label,
        metavar="NAME",
        help="The VM's namespace.  [default: the context's]",
    ),
    cluster,
)
migration_timeout = option(
    "--timeout",
    type=values.positive_duration,
    metavar="TIME",
    help="Stop waiting after this long. The migration itself goes on.",
)
