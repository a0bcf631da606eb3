"""Finds one object of a watched kind in each of the three ways, and writes nothing."""

from wakeline import Context, Controller, Model, Resource
from wakeline.kinds import ConfigMap


class ListerSpec(Model):
    config: str = "c-7"


class Lister(Resource, group="bench.example.com", version="v1"):
    spec: ListerSpec


listers = Controller(Lister)
listers.watches(ConfigMap, named_by="spec.config")


@listers.reconcile
async def find(lister: Lister, ctx: Context) -> None:
    [by_label] = await ctx.list(ConfigMap, selector="owner in (o-7,nobody)")
    [by_field] = await ctx.list(ConfigMap, fields={"data.n": "7"})
    assert by_label == by_field == await ctx.get(ConfigMap, lister.spec.config)
