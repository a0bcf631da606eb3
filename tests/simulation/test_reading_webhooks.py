import pytest

from tests.support.reading_webhooks import Route, routes
from wakeline import Controller, Denied, SetupError, testing
from wakeline.runtime.webhooks import registration


def route(name, host):
    head = {"apiVersion": "test.example.com/v1", "kind": "Route"}
    return head | {"metadata": {"name": name}, "spec": {"host": host}}


def config(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def test_a_defaulter_reads_another_object():
    ending = testing.simulate([config("tier", tier="gold"), route("a", "a")], routes)
    assert ending.get(Route, "a").spec.tier == "gold"


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        ([route("a", "one"), route("b", "one")], "a has the host one"),
        ([route("a", "slow")], "it took more than 9 s"),
        ([route("a", "undeclared")], "may not list Pod: add that to reads="),
        ([config("keep-a"), route("a", "a"), testing.deleted(route("a", "a"))], "it is kept"),
    ],
)
def test_a_step_is_refused(steps, why):
    with pytest.raises(AssertionError, match=f"a step is refused: .*{why}"):
        testing.simulate(steps, routes)


@pytest.mark.filterwarnings("ignore::wakeline.testing.SimulationWarning")
def test_a_deletion_that_is_refused_is_no_finding_of_the_search():
    assert testing.explore([config("keep-a"), route("a", "a")], routes, max_runs=40) > 10


def test_a_webhook_that_takes_a_context_must_be_async():
    with pytest.raises(SetupError, match=r"it is: async def <lambda>\(obj, old, ctx\)"):
        Controller(Route).validate(lambda obj, old, ctx: None)


def test_a_validator_of_deletions_alone_holds_up_no_other_write():
    @(kept := Controller(Route)).validate_deletion
    def refuse(obj):
        raise Denied("never")

    address = registration.Address(installation="a", home="a")
    [found] = registration.configurations([kept], address, namespace="", selector="")
    assert [each["rules"][0]["operations"] for each in found["webhooks"]] == [["DELETE"]]
