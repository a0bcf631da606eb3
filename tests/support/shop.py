"""A small kind, and a short way to a controller of it."""

import secrets
import types

from pydantic import SecretStr

from wakeline import Controller, Metadata, Model, Resource, Scale, Sensitive, Status
from wakeline.kinds import ConfigMap


class Login(Model):
    password: SecretStr
    host: str | None = None


class ShopSpec(Model):
    replicas: int | None = None
    text: str = ""
    pin: Sensitive[str] | None = None
    logins: list[Login] | None = None


class ShopStatus(Status):
    replicas: int = 0
    found: list[str] | None = None


class Shop(Resource, group="test.example.com", version="v1", scale=Scale()):
    spec: ShopSpec
    status: ShopStatus


def shop(name="a", **spec):
    head = {"apiVersion": "test.example.com/v1", "kind": "Shop"}
    return head | {"metadata": {"name": name}, "spec": spec}


def config_map(name="a", **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def config(name="a", **data):
    return ConfigMap(metadata=Metadata(name=name), data=data)


async def idle(shop, ctx):
    pass


def controller(reconcile=idle, kind=Shop, **options):
    (made := Controller(kind, **options)).reconcile(reconcile)
    return made


def own_kind(version="v1", group=None, **fields):
    """A Shop whose CRD no other test shares."""
    options = {"group": group or f"t{secrets.token_hex(4)}.example.com", "version": version}
    body = {"__annotations__": fields, "__module__": __name__}
    return types.new_class("Shop", (Resource,), options, lambda names: names.update(body))
