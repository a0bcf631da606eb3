"""The commands that make an operator, and prepare a cluster for it."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from wakeline.cli import manager_options, options, values
from wakeline.cli.options import FILE, option
from wakeline.cli.terminal import echo
from wakeline.runtime.options import ClusterOptions

_finalizer_policy = option(
    "--finalizer-policy",
    is_flag=True,
    help="Include a MutatingAdmissionPolicy that adds the finalizer when an object is created.",
)


@click.command()
@click.argument("name", type=values.project_name)
@option(
    "--kind",
    "kind",
    type=values.kind_name,
    metavar="KIND",
    help="The name of the new kind.  [default: NAME in CamelCase]",
)
@option(
    "--group",
    type=values.api_group,
    metavar="NAME",
    default="example.com",
    help="The API group of the new kind.",
)
def new(name: str, kind: str | None, group: str) -> None:
    """Create the folder NAME with an operator, its tests and a Dockerfile."""
    from wakeline.cli import scaffold

    scaffold.write(scaffold.Project.of(name, kind, group), Path(name))
    click.echo(f"Made {name}/. Next:\n\n    cd {name}\n    pytest\n\nIts README.md has the rest.")


@click.command("import-crd")
@click.argument("file", type=FILE)
@option(
    "--crd-version",
    metavar="VERSION",
    help="Which version to import, if the CRD has several.  [default: its storage version]",
)
def import_crd(file: Path, crd_version: str | None) -> None:
    """Print typed models for the CRDs in a file."""
    from wakeline.cli import crd_import

    click.echo(crd_import.source_for(file, crd_version), nl=False)


@click.command()
@options.cluster
@options.controllers
@_finalizer_policy
@option(
    "--webhook-url",
    type=values.https_url,
    metavar="URL",
    help="Also register the webhooks. The API server will call them at this URL.",
)
@manager_options.webhook_ca
@options.drop_fields
@options.namespace
@manager_options.selector
@options.installation
def install(
    cluster: ClusterOptions,
    controllers: tuple[str, ...],
    finalizer_policy: bool,
    webhook_url: str | None,
    webhook_ca: Path | None,
    drop_fields: bool,
    installation: str,
    **scope: str,
) -> None:
    """Apply the controllers' CRDs to the cluster."""
    from wakeline.cli import loading
    from wakeline.runtime import installing
    from wakeline.runtime.webhooks import registration

    loaded, address = loading.load(controllers), None
    if webhook_url:
        authority = webhook_ca.read_bytes() if webhook_ca else b""
        address = registration.Address(
            installation=installation, url=webhook_url, authority=authority
        )
    for name in installing.install(cluster, loaded, address, drop_fields=drop_fields, **scope):
        click.echo(f"installed {name}")
    if address and not address.authority and any(map(registration.actions, loaded)):
        click.echo("the webhooks will answer once a worker has started, and has set their caBundle")
    if address is None and any(each.defaulter or each.validator for each in loaded):
        click.echo("left the admission webhooks as they were: --webhook-url registers them")
    if finalizer_policy:
        names = installing.install_finalizer_policy(
            cluster, loaded, installation=installation, **scope
        )
        for name in names:
            click.echo(f"installed the policy {name}")


@click.command("upgrade-storage")
@options.cluster
@options.controllers
def upgrade_storage(cluster: ClusterOptions, controllers: tuple[str, ...]) -> None:
    """Store every object in its controller's version, so that older ones can be dropped.

    If the versions differ in their fields, a worker must be running to convert them.
    """
    from wakeline.cli import loading
    from wakeline.runtime import installing

    echo(*installing.upgrade_storage(cluster, loading.load(controllers)))


@click.command()
@options.controllers
@option(
    "--deploy",
    is_flag=True,
    help="Print everything that runs the controllers: CRDs, RBAC, webhooks and a Deployment.",
)
@option(
    "--image",
    metavar="IMAGE",
    help="With --deploy: the image that contains Wakeline and your code.",
)
@option(
    "--replicas",
    type=click.IntRange(1, 1024),
    help="With --deploy: run this many Pods, on a NATS and a Postgres that you provide.",
)
@option(
    "--webhook-secret",
    type=values.dotted_name,
    metavar="NAME",
    help="With --deploy: serve the webhooks with this Secret's tls.crt, tls.key and ca.crt.",
)
@option(
    "--storage-class",
    type=values.dotted_name,
    metavar="NAME",
    help="With --deploy and one Pod: the class of its volume.  [default: the cluster's]",
)
@option(
    "--fs-group",
    type=click.IntRange(1, 2**31 - 1),
    metavar="ID",
    help="With --deploy: the group that may write the volume, where it is root's alone.",
)
@option("--rbac", is_flag=True, help="Print the least-privilege RBAC roles, instead of the CRDs.")
@option(
    "--api-export-name",
    type=values.dotted_name,
    metavar="NAME",
    help="Print a kcp APIExport of this name and its schemas, instead of the CRDs.",
)
@_finalizer_policy
@option(
    "--policy-version",
    type=click.Choice(["v1", "v1beta1"]),
    default="v1",
    help="The API version for --finalizer-policy. Kubernetes 1.34 and 1.35 need v1beta1.",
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
@option(
    "--output", "-o", type=click.Choice(["yaml", "json"]), default="yaml", help="The output format."
)
def manifests(
    controllers: tuple[str, ...],
    deploy: bool,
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
    **of_deploy: Any,
) -> None:
    """Print the controllers' CRDs, their RBAC, or a complete install.

    With --deploy, two defaults differ. --installation is the first controller's name, and --home
    is that name followed by -system.
    """
    from wakeline.cli import loading
    from wakeline.runtime import definitions
    from wakeline.runtime.deployment import Install
    from wakeline.runtime.finalizer_policy import documents as policies
    from wakeline.runtime.webhooks import registration

    if sum(map(bool, (rbac, api_export_name, finalizer_policy or deploy))) > 1:
        raise click.UsageError(
            "choose one of --rbac, --api-export-name, and --finalizer-policy or --deploy"
        )
    if deploy and not of_deploy["image"]:
        raise click.UsageError("--deploy needs --image, which holds Wakeline and the controllers")
    if not deploy and (stray := [name for name in of_deploy if options.is_typed(name)]):
        raise click.UsageError(f"--{stray[0].replace('_', '-')} goes with --deploy")
    loaded = loading.load(controllers)
    if deploy:  # Two operators must not share these by accident.
        installation = loaded[0].name if _is_default("installation") else installation
        home = f"{installation}-system" if _is_default("home") else home
    scope: dict[str, Any] = {"installation": installation, "namespace": namespace}
    accounts: dict[str, Any] = {"home": home, "lease_lock_name": lease_lock_name}
    if api_export_name:
        documents = definitions.api_export(loaded, api_export_name)
    elif rbac:
        documents = definitions.rbac(loaded, **accounts, **scope)
    elif deploy:
        references = [loading.from_here(each) for each in controllers]
        given = {"selector": selector, **accounts, **scope, **of_deploy}
        documents = Install(controllers=loaded, references=references, **given).documents()
    else:
        address = registration.Address(installation=installation, home=home)
        documents = definitions.crds(loaded, address)
    if finalizer_policy:
        documents += policies(loaded, policy_version, selector=selector, **scope)
    click.echo(definitions.render(documents, output), nl=False)


def _is_default(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is ParameterSource.DEFAULT


COMMANDS = (new, import_crd, install, upgrade_storage, manifests)
