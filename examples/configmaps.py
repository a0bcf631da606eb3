"""A ConfigMap can ask for a greeting, a Namespace and a Secret.

Whoever can write a ConfigMap can then create namespaces: this is a sample, and no policy.
"""

from wakeline import Context, Controller, Metadata, Model, Resource, Sensitive
from wakeline.kinds import Namespace, Secret


class Wishes(Model):
    namespace: str | None = None
    secret_data: Sensitive[str] | None = None


class ConfigMap(Resource, group="", version="v1"):
    data: Wishes = Wishes()


configmaps = Controller(ConfigMap, owns=[Secret], writes=[Namespace])
configmaps.depends_on_history(Namespace)  # One that was asked for stays, with all that is in it.


@configmaps.reconcile
async def grant_wishes(config: ConfigMap, ctx: Context) -> None:
    labels, wishes, name = config.metadata.labels, config.data, config.metadata.name
    if "name" in labels:
        labels["response"] = f"hello-{labels['name']}"
    elif labels.get("response", "").startswith("hello-"):
        del labels["response"]
    if wishes.namespace and not await ctx.get(Namespace, wishes.namespace):
        await ctx.ensure(Namespace(metadata=Metadata(name=wishes.namespace)))
    if wishes.secret_data is not None:
        data = {"dataFromCM": wishes.secret_data}
        await ctx.ensure(Secret(metadata=Metadata(name=name), string_data=data))
    elif (secret := await ctx.get(Secret, name)) and secret.is_owned_by(config):
        await ctx.delete(secret)
