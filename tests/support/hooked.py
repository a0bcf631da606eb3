"""A controller with a validating webhook."""

from wakeline import Controller, Denied, Model, Resource, Status


class GadgetSpec(Model):
    size: int = 1


class Gadget(Resource, group="test.example.com", version="v1"):
    spec: GadgetSpec
    status: Status


gadgets = Controller(Gadget)


@gadgets.validate
def validate(gadget, old):
    if gadget.spec.size > 5:
        raise Denied("too large")


@gadgets.reconcile
async def reconcile(gadget, ctx):
    pass
