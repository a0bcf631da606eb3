"""What one tenant's object can do to a worker or the watcher: nothing."""

import base64
from datetime import timedelta
from decimal import Decimal

import pytest
from pydantic import field_validator

from wakeline import Controller, Model, ReconcileError, Requeue, Resource, Status, testing
from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling import children
from wakeline._internal.secrets.declarations import SECRET_PATHS
from wakeline._internal.secrets.redaction import Redactor
from wakeline.controllers.vm import VirtualMachine, vms
from wakeline.events.envelope import Change, Event
from wakeline.replay.records import problem_with
from wakeline_drivers.fake.driver import FakeDriver
from wakeline_watcher.index import abridged

WORDS = ["warning", "outcome", "metadata", "controller", "postgres", "reconcile", "arguments"]
OWNER = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "name": "postgres",
    "uid": "u",
    "controller": True,
}


def vm(**spec):
    head = {"apiVersion": "cloudnative.tw/v1alpha1", "kind": "VirtualMachine"}
    size = {"resource": {"cpu": 1, "memory": "1G"}}
    return head | {"metadata": {"name": "a"}, "spec": size | spec}


def secret(**metadata):
    data = {word: base64.b64encode(word.encode()).decode() for word in WORDS}
    head = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", **metadata}}
    return head | {"data": data | {"userData": data["warning"]}}


def test_a_secret_that_spells_our_own_words_spoils_no_record():
    ending = testing.simulate([secret(), vm(cloudInit={"secretName": "s"})], vms)
    [made] = [record for record in ending.records if record.get("redacted")]
    assert problem_with(made) is None and made["outcome"]["events"][0]["warning"] is False


def test_a_redacted_child_still_names_its_owner():
    redactor, child = Redactor(), secret(ownerReferences=[OWNER], labels={"a": "postgres"})
    hidden = redactor.scrub_object(redactor.hide(child, SECRET_PATHS))
    assert children.controller_of(hidden) == OWNER
    assert hidden["metadata"]["labels"]["a"].startswith("[redacted")


def test_an_abridged_event_is_small_whatever_the_object_holds():
    crowded = secret(ownerReferences=[OWNER] + [OWNER | {"controller": False}] * 20_000)
    event = Event(Change.ADD, Key("default", "", "Secret", "ns", "s"), "u", "1", 0, crowded)
    assert abridged(event).object["metadata"]["ownerReferences"] == [OWNER]


class PickySpec(Model):
    path: str

    @field_validator("path")
    @classmethod
    def second_part(cls, path):
        return path.split("/")[1]


class Picky(Resource, group="test.example.com", version="v1"):
    spec: PickySpec
    status: Status


def test_a_validator_that_crashes_or_an_odd_delay_fails_no_worker():
    async def reconcile(picky, ctx):
        return Requeue(after=Decimal(3000) if picky.spec.path == "fine" else float("nan"))

    (controller := Controller(Picky)).reconcile(reconcile)
    head = {"apiVersion": "test.example.com/v1", "kind": "Picky"}
    paths = {"crash": "a", "fine": "a/fine", "nan": "a/b"}
    steps = [head | {"metadata": {"name": n}, "spec": {"path": p}} for n, p in paths.items()]
    ending = testing.simulate(steps, controller, allow_failure=True)
    turns = [r for r in ending.records if "outcome" in r]
    verdicts = {turn["name"]: turn["outcome"]["verdict"] for turn in turns}
    assert verdicts == {"crash": "gave-up", "fine": "done", "nan": "failed"}


def test_a_delay_that_is_a_timedelta_says_what_to_pass():
    with pytest.raises(TypeError, match=r"total_seconds\(\)"):
        Requeue(after=timedelta(minutes=5))


def test_a_refused_resize_leaves_the_run_policy_in_force(monkeypatch):
    async def refuse(driver, server, size):
        raise ReconcileError("in use")

    monkeypatch.setattr(FakeDriver, "resize", refuse)
    smaller = vm(resource={"cpu": 1, "memory": "8Mi"}, runPolicy="Stopped")
    status = testing.simulate([vm(), smaller], vms).get(VirtualMachine, "a").status
    assert (status.server.state, status.conditions[-1].message) == ("stopped", "in use")


@pytest.mark.parametrize("policy", ["OnFailure", "Once"])
def test_a_stopped_vm_starts_although_its_first_start_fails(policy):
    steps = [vm(), vm(runPolicy="Stopped"), vm(runPolicy=policy)]
    ending = testing.simulate(steps, vms, faults="error-before:9")
    assert "Hosts.start" in ending.schedule.suffered[0]
    status = ending.get(VirtualMachine, "a").status
    assert (status.phase, [each.type for each in status.conditions]) == ("Active", ["Ready"])


@pytest.mark.parametrize("schedule", ["", "error-before:8"])
def test_one_request_restarts_once_although_the_status_write_fails(schedule):
    ending = testing.simulate([vm(), vm(restartedAt="1")], vms, faults=schedule)
    calls = [call["call"] for record in ending.records for call in requests_of(record)]
    assert calls.count("Hosts.stop") == 1
    assert all("patch_status" in each for each in ending.schedule.suffered)
