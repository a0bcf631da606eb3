"""Each Widget's status says how many Widgets its cluster has."""

from wakeline import Column, Context, Controller, Model, Resource, Status


class WidgetSpec(Model):
    foo: str = ""


class WidgetStatus(Status):
    total: int | None = None


class Widget(
    Resource,
    group="data.my.domain",
    version="v1alpha1",
    columns=[Column("Total", ".status.total", "integer")],
):
    spec: WidgetSpec = WidgetSpec()
    status: WidgetStatus


widgets = Controller(Widget)
widgets.watches(Widget, updates=False)  # Whenever one comes or goes, reconcile them all.
widgets.ignores("spec.foo")


@widgets.reconcile
async def count(widget: Widget, ctx: Context) -> None:
    widget.status.total = len(await ctx.list(Widget))
