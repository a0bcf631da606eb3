from wakeline import Context, Controller, Metadata, Model, Resource, Status
from wakeline.kinds import ConfigMap


class HelloSpec(Model):
    message: str


class Hello(Resource, group="example.com", version="v1"):
    spec: HelloSpec
    status: Status


controller = Controller(Hello, owns=[ConfigMap])


@controller.reconcile
async def reconcile(hello: Hello, ctx: Context) -> None:
    named = Metadata(name=hello.metadata.name)
    await ctx.ensure(ConfigMap(metadata=named, data={"message": hello.spec.message}))
    ctx.set_condition("Ready", True, "Written")
