"""We take, prune and overwrite nothing that we did not make, and drop nothing that was set."""

import asyncio
from contextlib import suppress

import pytest

from tests.support.shop import Shop, ShopSpec, ShopStatus, config, config_map, controller, shop
from tests.support.webhooks import defaulted
from wakeline import ApiError, Denied, Metadata, ReconcileError, testing
from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.models import model_paths
from wakeline.kinds import ConfigMap, Pod


async def keep_one(shop, ctx):
    await ctx.ensure(config(k="ours"))


@pytest.mark.parametrize("declared", ["owns", "writes"])
def test_a_users_own_object_is_left_alone_and_the_owner_says_why(declared):
    keeper, steps = (
        controller(keep_one, **{declared: [ConfigMap]}),
        [config_map(k="theirs"), shop()],
    )
    [ready] = testing.simulate(steps, keeper, allow_failure=True).get(Shop, "a").status.conditions
    assert "ConfigMap a exists, and this controller did not make it" in ready.message
    ending = testing.simulate([*steps, testing.deleted(shop())], keeper, allow_failure=True)
    assert ending.get(ConfigMap, "a").data == {"k": "theirs"}


def test_a_secret_string_survives_an_edit_beside_it():
    async def set_host(shop, ctx):
        shop.spec.logins[0].host = "db"

    ending = testing.simulate([shop(logins=[{"password": "long-enough"}])], controller(set_host))
    [login] = ending.get(Shop, "a").spec.logins
    assert (login.password.get_secret_value(), login.host) == ("long-enough", "db")


def test_a_reconcile_in_which_a_call_failed_prunes_nothing():
    async def reconcile(shop, ctx):
        with suppress(ApiError):
            await ctx.get(ConfigMap, "source", fresh=True)
            await ctx.ensure(config("child", text=shop.spec.text))
        await ctx.prune()

    keeper, steps = controller(reconcile, owns=[ConfigMap]), [shop(), shop(text="new")]
    remarks = []
    for number in range(1, 9):
        ending = testing.simulate(steps, keeper, faults=f"read-error:{number}")
        calls = [call["call"] for each in ending.records for call in requests_of(each)]
        assert "kubernetes.delete" not in calls
        remarks += (x for each in ending.records for x in each.get("remarks", ()))
        if any("pruned nothing" in each for each in remarks) and number > 3:
            return
    pytest.fail("no fault has hit the read")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: setattr(ShopStatus(), "replica", 3),
        lambda: ShopSpec(txet="a"),
        lambda: setattr(ShopSpec(), "logins", [{"password": "a", "hots": "b"}]),
        lambda: model_paths.check(Pod, "spec.node_name"),
        lambda: model_paths.check(Pod, "metadata.nmae"),
        lambda: Metadata(name="a", label={}),
        lambda: ConfigMap(metadata=Metadata(name="a"), dta={}),
    ],
)
def test_a_misspelt_field_is_an_error_where_it_is_set(mistake):
    with pytest.raises((AttributeError, ValueError), match="has no field"):
        mistake()


@pytest.mark.parametrize(
    "verdict", [False, 0, "too large", Denied("no"), {"allowed": False}, [False]]
)
def test_a_validator_that_returns_no_warnings_admits_nothing(verdict):
    (checked := controller()).validate(lambda shop, old: verdict)
    with pytest.raises(AssertionError, match="webhook"):
        testing.simulate([shop()], checked)


def test_a_defaulter_sees_no_generated_name():
    seen = []

    async def make_another(made, ctx):
        if made.metadata.name == "a" and not made.status.replicas:
            await ctx.create(
                Shop(metadata=Metadata(generate_name="b-"), spec=ShopSpec(), status=ShopStatus())
            )
            made.status.replicas = 1

    maker = controller(make_another, writes=[Shop])
    maker.default(lambda made: seen.append((made.metadata.name, made.metadata.uid)))
    testing.simulate([shop()], maker)
    assert ("", "") in seen and not any(name.startswith("b-") and not uid for name, uid in seen)


def test_an_owner_reference_that_was_set_by_hand_is_no_obstacle():
    async def reconcile(shop, ctx):
        owner = {"apiVersion": "test.example.com/v1", "kind": "Shop", "controller": True}
        child = config(text=shop.spec.text)
        child.metadata.owner_references = [owner | {"name": "a", "uid": shop.metadata.uid}]
        await ctx.ensure(child)

    steps = [shop(), shop(text="new")]
    ending = testing.simulate(steps, controller(reconcile, writes=[ConfigMap]), strict=True)
    assert ending.get(ConfigMap, "a").data == {"text": "new"}


def test_many_unchanged_children_leave_turns_for_other_objects():
    turns = []

    async def reconcile(shop, ctx):
        for number in range(200):
            await ctx.ensure(config(f"child-{number}"))
        ticks, loop = [], asyncio.get_running_loop()
        loop.call_soon(ticks.append, "another's turn")
        for number in range(200):
            await ctx.ensure(config(f"child-{number}"))
        turns.append(list(ticks))

    testing.simulate([shop()], controller(reconcile, owns=[ConfigMap]))
    assert turns and all(turns)


def test_prune_spares_what_is_ensured_after_it_and_waits_for_a_success():
    uids = set()

    async def reconcile(shop, ctx):
        await ctx.prune()
        if shop.spec.text == "fails":
            raise ReconcileError("no luck")
        uids.add((await ctx.ensure(config("kept"))).metadata.uid)
        await ctx.ensure(config(f"for-{shop.spec.text}"))
        shop.status.found = [each.metadata.name for each in await ctx.children(ConfigMap)]

    steps = [shop(text="one"), shop(text="fails"), shop(text="two")]
    ending = testing.simulate(steps, controller(reconcile, owns=[ConfigMap]))
    names = sorted(each.metadata.name for each in ending.all(ConfigMap))
    assert names == ending.get(Shop, "a").status.found == ["for-two", "kept"] and len(uids) == 1


def test_a_newer_field_of_a_part_outlasts_an_edit_of_its_list():
    container = {"name": "c", "image": "old", "newerField": 1}
    document = {"metadata": {"name": "a"}, "spec": {"containers": [container]}}

    def default(pod):
        pod.spec.containers[0].image = "new"

    (pods := controller(kind=Pod)).default(default)
    changed = asyncio.run(defaulted(pods, document))
    assert changed["spec"]["containers"] == [container | {"image": "new"}]


def test_a_caught_call_on_an_undeclared_kind_stops_the_pruning_too():
    async def reconcile(shop, ctx):
        with suppress(ReconcileError):
            if shop.spec.text:
                await ctx.get(Pod, "a")
            await ctx.ensure(config())
        await ctx.prune()

    ending = testing.simulate([shop(), shop(text="new")], controller(reconcile, owns=[ConfigMap]))
    assert ending.get(ConfigMap, "a")
