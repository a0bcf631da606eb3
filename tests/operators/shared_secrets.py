"""A SharedSecret copies one Secret, under its own name, into each namespace that it selects."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status
from wakeline.kinds import Namespace, Secret

COPY = "sharing.example.com/copy"
SAMPLES = [
    {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "platform"}},
    {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "blue", "labels": {"mail": "yes"}},
    },
    {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "green", "labels": {"mail": "yes"}},
    },
    {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "smtp", "namespace": "platform"},
        "stringData": {"password": "sample-only-value"},
    },
    {
        "apiVersion": "sharing.example.com/v1",
        "kind": "SharedSecret",
        "metadata": {"name": "mail-login"},
        "spec": {
            "source": {"namespace": "platform", "name": "smtp"},
            "matchLabels": {"mail": "yes"},
        },
    },
]


class Source(Model):
    namespace: str = Field(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)
    name: str = Field(pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", max_length=253)


class SharedSecretSpec(Model):
    source: Source
    match_labels: dict[str, str]


class SharedSecretStatus(Status):
    namespaces: list[str] = Field(default_factory=list)


class SharedSecret(Resource, group="sharing.example.com", version="v1", namespaced=False):
    spec: SharedSecretSpec
    status: SharedSecretStatus


async def share(shared: SharedSecret, ctx: Context) -> None:
    name, origin = shared.metadata.name, shared.spec.source
    source = await ctx.get(Secret, origin.name, namespace=origin.namespace)
    shared.status.namespaces = []
    # Copies of copies could keep each other alive after the original has gone.
    if not source or COPY in source.metadata.labels or "service-account" in (source.type or ""):
        await ctx.prune()
        ctx.set_condition("Ready", False, "NoSource", "the source is missing or cannot be shared")
        return

    blocked = []
    for namespace in sorted(await ctx.list(Namespace), key=lambda each: each.metadata.name):
        target = namespace.metadata
        is_selected = shared.spec.match_labels.items() <= target.labels.items()
        is_origin = (target.name, name) == (origin.namespace, origin.name)
        if not is_selected or is_origin or target.deletion_timestamp:
            continue
        present = await ctx.get(Secret, name, namespace=target.name)
        if present and not present.is_owned_by(shared):
            blocked.append(target.name)
            continue
        if present and present.type != source.type:  # A Secret's type cannot be edited.
            await ctx.delete(present)
        place = Metadata(name=name, namespace=target.name, labels={COPY: "true"})
        await ctx.ensure(Secret(metadata=place, type=source.type, data=source.data))
        shared.status.namespaces.append(target.name)
    await ctx.prune()
    if blocked:
        ctx.set_condition("Ready", False, "NameTaken", f"taken in {', '.join(blocked)}")
    else:
        ctx.set_condition("Ready", True, "Shared")


def make() -> Controller:
    sharing = Controller(SharedSecret, owns=[Secret])
    sharing.watches(Namespace)
    sharing.watches(Secret)  # A source, or a Secret that is in the way of a copy.
    sharing.reconcile(share)
    return sharing
