"""What the differential test leaves out: webhooks, namespaces, and rules that are not checked."""

from typing import Annotated

import pytest

from tests.simulation import apps
from tests.simulation.apps import App, app, controller
from wakeline import Denied, Model, Resource, Rule, Status, testing
from wakeline.kinds import ConfigMap, Namespace
from wakeline.simulation.apiserver import cel_rules


async def nothing(obj, ctx):
    pass


def test_webhooks_default_refuse_and_warn():
    guarded = controller(nothing)

    @guarded.default
    def default(obj):
        obj.metadata.labels.setdefault("tier", "web")

    @guarded.validate
    def validate(obj, old):
        if old and obj.spec.size < old.spec.size:
            raise Denied("it cannot shrink")
        return ["three is a crowd"] if obj.spec.size == 3 else []

    with pytest.warns(testing.SimulationWarning, match="three is a crowd"):
        ending = testing.simulate([app(size=3)], guarded)
    assert ending.get(App, "a").metadata.labels == {"tier": "web"}
    with pytest.raises(AssertionError, match=r"a step is refused: .* it cannot shrink"):
        testing.simulate([app(size=2), app(size=1)], guarded)


def test_a_manifest_is_validated_and_pruned():
    with pytest.raises(AssertionError, match=r"spec.size: must be at most 3"):
        testing.simulate([app(size=4)], controller(nothing))
    with pytest.warns(testing.SimulationWarning, match=r"no field spec.sise, so it is dropped"):
        ending = testing.simulate([app(sise=2)], controller(nothing))
    assert ending.get(App, "a").spec.to_document() == {"size": 1, "image": "app:1"}


def test_a_controller_writes_only_into_a_namespace_that_exists():
    async def reconcile(obj, ctx):
        (child := apps.config_map()).metadata.namespace = "shared"
        await ctx.ensure(child)

    writer = controller(reconcile, writes=[ConfigMap])
    with pytest.raises(AssertionError, match="the namespace shared does not exist"):
        testing.simulate([app()], writer, strict=True)
    shared = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shared"}}
    assert testing.simulate([shared, app()], writer).get(ConfigMap, "a", namespace="shared")


def test_a_namespace_takes_its_objects_with_it():
    shop = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}
    inside = app() | {"metadata": {"name": "a", "namespace": "shop"}}
    (cleaning := controller(nothing)).finalize(nothing)
    assert testing.simulate([shop, inside], cleaning).get(Namespace, "shop")
    assert testing.simulate([shop, inside, testing.deleted(shop)], cleaning).objects == {}


class LinkSpec(Model):
    url: Annotated[str, Rule("isURL(self)")] = "https://example.com"
    hops: Annotated[int, Rule("self < 5", message_expression="'not ' + string(self)")] = 1


class Link(Resource, group="test.example.com", version="v1"):
    spec: LinkSpec
    status: Status


def test_a_rule_is_checked_or_else_named(monkeypatch):
    links, far = controller(nothing, Link), app(hops=5) | {"kind": "Link"}
    with pytest.raises(AssertionError, match=r"(?s)spec.hops: not 5.*isURL\(self\) is not checked"):
        testing.simulate([far], links)

    monkeypatch.setattr(cel_rules, "find_spec", lambda name: None)
    cel_rules._compiled.cache_clear()
    with pytest.warns(testing.SimulationWarning, match=r"pip install 'wakeline\[cel\]'"):
        assert testing.simulate([far], links).get(Link, "a").spec.hops == 5
