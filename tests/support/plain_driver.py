"""A user's driver, as the first release had them: it knows of no ability and of no newer field."""

from wakeline.drivers.protocol import Blueprint
from wakeline_drivers.fake.driver import FakeDriver

_METHODS = "ping changes find servers usage prepare check_disk start resize stop remove"


class PlainDriver:
    features = frozenset({"command", "env", "ports", "disk", "cloudInit"})

    def __init__(self, *, folder):
        self._fake = FakeDriver.in_folder(folder=folder)
        for name in _METHODS.split():
            setattr(self, name, getattr(self._fake, name))

    async def create(self, owner, blueprint):
        known = Blueprint(blueprint.image, None, {}, blueprint.size, blueprint.revision)
        return await self._fake.create(owner, known)
