"""An operator whose children are most of its data. `replicas` is their number."""

import os

from benchmarks.contenders.app_in_wakeline import App
from wakeline import Context, Controller, Metadata
from wakeline.kinds import ConfigMap

FILLING = "x" * int(os.environ.get("CHILD_BYTES", "0"))

bulky = Controller(App, owns=[ConfigMap])


@bulky.reconcile
async def reconcile(app: App, ctx: Context) -> None:
    for number in range(app.spec.replicas):
        named = Metadata(name=f"{app.metadata.name}-{number}")
        await ctx.ensure(ConfigMap(metadata=named, data={"image": app.spec.image, "rest": FILLING}))
    app.status.endpoint = app.spec.image
