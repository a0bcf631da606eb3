"""`wakeline retry`."""

import click

from wakeline.cli.shared import options, values
from wakeline.cli.shared.options import option
from wakeline.runtime.options import (
    NatsOptions,
    log_settings,
)


@click.command()
@click.argument("target", metavar="[KIND/NAME]", required=False, type=values.target)
@option("--all", "everything", is_flag=True, help="Retry every object that is failing.")
@options.any_namespace
@options.any_cluster
@options.output
@options.nats
def retry(
    target: values.Target | None,
    everything: bool,
    namespace: str | None,
    cluster: str | None,
    output: str,
    nats: NatsOptions,
) -> None:
    """Clear an object's backoff and reconcile it now.

    Name the object as KIND/NAME, like vm/web, or with its namespace, like vm/shop/web.
    """
    from wakeline.cli.work import retrying
    from wakeline.events.reports import RetryRequest

    if bool(target) == everything:
        raise click.UsageError("name one object, like vm/test-vm, or pass --all")
    kind, place, name = target or (None, None, None)
    request = RetryRequest(kind=kind, name=name, namespace=place or namespace, cluster=cluster)
    retrying.retry(log_settings(nats), request, output)
