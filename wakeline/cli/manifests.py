"""`wakeline manifests`."""

from typing import Any

import click
from click.core import ParameterSource

from wakeline.cli.shared import manager_options, options, values
from wakeline.cli.shared.options import option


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
@options.finalizer_policy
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
    from wakeline.runtime import definitions, loading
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
