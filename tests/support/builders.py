"""A controller that makes children by every means that the context has."""

from kubernetes import client

from wakeline import AlreadyExists, Controller, Metadata, Model, Resource, Status
from wakeline.kinds import ConfigMap, Deployment, Pod, ServiceAccount


class BuilderSpec(Model):
    generated: int = 0
    ensured: list[str] = []  # noqa: RUF012
    meddles: bool = False


class BuilderStatus(Status):
    children: list[str] = []  # noqa: RUF012
    seen: list[str] = []  # noqa: RUF012


class Builder(Resource, group="test.example.com", version="v1"):
    spec: BuilderSpec
    status: BuilderStatus


builders = Controller(
    Builder,
    owns=[ConfigMap],
    subresources={Deployment: ["scale", "status"], Pod: ["eviction"], ServiceAccount: ["token"]},
)


@builders.reconcile
async def build(builder, ctx):
    def is_generated(child):
        return child.metadata.generate_name

    while sum(map(bool, map(is_generated, await ctx.children(ConfigMap)))) < builder.spec.generated:
        data = {"lucky": str((await ctx.random()).random())}
        await ctx.create(ConfigMap(metadata=Metadata(generate_name="made-"), data=data))
    for name in builder.spec.ensured:
        await ctx.ensure(ConfigMap(metadata=Metadata(name=name)))
    await ctx.prune()
    builder.status.children = [each.metadata.name for each in await ctx.children(ConfigMap)]
    if builder.spec.meddles and not builder.status.seen:
        builder.status.seen = await meddle(ctx)


async def meddle(ctx):
    deployment = await ctx.get(Deployment, "theirs")
    await ctx.patch_subresource(deployment, "scale", {"spec": {"replicas": 4}})
    scale = await ctx.get_subresource(deployment, "scale")
    reported = await ctx.patch_status(deployment, {"collisionCount": 7})
    await ctx.create_subresource(await ctx.get(Pod, "theirs"), "eviction", {})
    request = {"spec": client.V1TokenRequestSpec(audiences=["a"]).to_dict(serialize=True)}
    token = await ctx.create_subresource(await ctx.get(ServiceAccount, "theirs"), "token", request)
    ctx.log(f"got {token['status']['token']}")
    try:
        await ctx.create(ConfigMap(metadata=Metadata(name="theirs")))
    except AlreadyExists:
        return [str(scale["spec"]["replicas"]), str(reported.status.collision_count), "exists"]


mirrors = Controller(Builder, name="mirror", owns=[ConfigMap])
mirrors.watches(ServiceAccount)


@mirrors.reconcile
async def mirror(builder, ctx):
    """A ConfigMap for each account. With `meddles`, it is ahead of the log."""
    for account in await ctx.list(ServiceAccount, fresh=builder.spec.meddles):
        await ctx.ensure(ConfigMap(metadata=Metadata(name=account.metadata.name)))
    await ctx.prune()
