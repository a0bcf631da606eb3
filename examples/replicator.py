"""A ReplicatedSecret keeps a copy of one Secret in each namespace that it selects.

It is cluster-scoped, since whoever can write one can read any Secret.
"""

from kubernetes.client import V1LabelSelector

from wakeline import (
    Column,
    Context,
    Controller,
    Metadata,
    Model,
    ReconcileError,
    Resource,
    Status,
    labels_changed,
)
from wakeline.kinds import Namespace, Secret


class Source(Model):
    namespace: str
    name: str


class ReplicatedSecretSpec(Model):
    source: Source
    namespace_selector: V1LabelSelector | None = None
    """Without one, every namespace gets a copy."""


class ReplicatedSecretStatus(Status):
    copies: int = 0


class ReplicatedSecret(
    Resource,
    group="secrets.example.com",
    version="v1",
    namespaced=False,
    columns=[Column("Copies", ".status.copies", "integer")],
):
    spec: ReplicatedSecretSpec
    status: ReplicatedSecretStatus


replicator = Controller(ReplicatedSecret, owns=[Secret])
replicator.watches(Secret, named_by="spec.source")
replicator.watches(Namespace)
replicator.filter_updates(Namespace, labels_changed)


@replicator.reconcile
async def replicate(replicated: ReplicatedSecret, ctx: Context) -> None:
    named = replicated.spec.source
    source = await ctx.get(Secret, named.name, namespace=named.namespace)
    if source is None:  # The copies stay, since Pods may depend on them.
        ctx.set_condition("Ready", False, "SourceMissing", f"there is no Secret {named.name}")
        return
    replicated.status.copies, refusals = 0, []
    for namespace in await ctx.list(Namespace, selector=replicated.spec.namespace_selector):
        if namespace.metadata.name == named.namespace or namespace.metadata.deletion_timestamp:
            continue
        place = Metadata(name=named.name, namespace=namespace.metadata.name)
        try:
            await ctx.ensure(Secret(metadata=place, type=source.type, data=source.data))
            replicated.status.copies += 1
        except ReconcileError as error:  # One namespace must not hold up the others.
            refusals.append(f"{place.namespace}: {error}")
    await ctx.prune()
    if refusals:
        await ctx.save()
        raise ReconcileError("; ".join(refusals))
    ctx.set_condition("Ready", True, "Replicated")
