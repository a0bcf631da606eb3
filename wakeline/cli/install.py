"""`wakeline install`."""

from pathlib import Path

import click

from wakeline.cli.shared import manager_options, options, values
from wakeline.cli.shared.options import option
from wakeline.runtime.options import ClusterOptions


@click.command()
@options.cluster
@options.controllers
@options.finalizer_policy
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
    from wakeline.runtime import installing, loading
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
    if address is None and any(each.admission_webhooks for each in loaded):
        click.echo("left the admission webhooks as they were: --webhook-url registers them")
    if finalizer_policy:
        names = installing.install_finalizer_policy(
            cluster, loaded, installation=installation, **scope
        )
        for name in names:
            click.echo(f"installed the policy {name}")
