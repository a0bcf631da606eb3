"""What webhooks answer, which CRD an upgrade leaves, and how certificates rotate."""

import asyncio
import base64
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.client import V1Container
from pydantic import AfterValidator

from examples.cronjob import CronJob, cronjobs
from wakeline import Controller, Denied, Model, Resource, Sensitive, SetupError
from wakeline._internal.serving import conversion, crd
from wakeline.kinds import Pod
from wakeline.runtime.webhooks import authorities, registration
from wakeline.runtime.webhooks.reviews import Asker, Reviewer


class LoginSpec(Model):
    password: Sensitive[str] = ""
    size: int = 1


class Login(Resource, group="example.com", version="v1"):
    spec: LoginSpec


def login(spec=None, **metadata):
    head = {"apiVersion": "example.com/v1", "kind": "Login"}
    return head | {"metadata": {"name": "a", **metadata}, "spec": spec or {}}


def review(controller, action, document, old=None):
    request = {"uid": "1", "object": document, "oldObject": old}
    asked = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    return asyncio.run(Reviewer(controller).answer(action, asked, Asker()))["response"]


def test_defaulting_keeps_what_the_model_does_not_know_and_how_it_was_spelt():
    (pods := Controller(Pod)).default(lambda pod: pod.spec.containers.append(V1Container(name="b")))
    container = {"name": "a", "fromTheFuture": True, "resources": {"limits": {"cpu": 1}}}
    answer = review(pods, "default", {"metadata": {}, "spec": {"containers": [container]}})
    assert json.loads(base64.b64decode(answer["patch"])) == [
        {"op": "add", "path": "/spec", "value": {"containers": [container, {"name": "b"}]}}
    ]


@pytest.mark.parametrize("raised", [Denied, ValueError, SystemExit])
def test_whatever_a_function_raises_refuses_that_request_and_shows_no_secret(raised, caplog):
    @(logins := Controller(Login)).validate
    def refuse(obj, old):
        raise raised(f"{obj.spec.password} is weak")

    answer = review(logins, "validate", login({"password": "hunter2-marker"}))
    assert not answer["allowed"] and "[redacted 1] is weak" in answer["status"]["message"]
    assert "hunter2" not in str([vars(record) for record in caplog.records])


def test_an_object_that_breaks_a_newer_rule_can_still_lose_its_finalizer():
    @(logins := Controller(Login)).validate
    def refuse(obj, old):
        raise Denied("never")

    held = login(finalizers=["example.com/a"])
    going = login(finalizers=["example.com/a"], deletionTimestamp="2026-01-01T00:00:00Z")
    assert review(logins, "validate", held, old=login())["allowed"]
    assert review(logins, "validate", login({"size": 2}), old=going)["allowed"]
    assert not review(logins, "validate", login({"size": 2}), old=held)["allowed"]


def test_validation_applies_the_model_and_passes_warnings_on():
    (logins := Controller(Login)).validate(lambda obj, old: [f"was {old and old.spec.size}"])
    assert "spec.size" in review(logins, "validate", login({"size": "x"}))["status"]["message"]
    assert review(logins, "validate", login({"size": 2}), old=login())["warnings"] == ["was 1"]


@given(st.lists(st.sampled_from(["*", "*/5", "1,2", "3"]), min_size=5, max_size=5))
def test_a_conversion_there_and_back_loses_nothing(parts):
    metadata = {"name": "a", "uid": "u", "labels": {"a": "b"}, "managedFields": [{"manager": "m"}]}
    spec = {"schedule": " ".join(parts), "jobTemplate": {}, "suspend": True}
    spec |= {"concurrencyPolicy": "Forbid", "historyLimit": 1}
    old = {"apiVersion": "batch.example.com/v1alpha1", "kind": "CronJob", "metadata": metadata}
    old |= {"spec": spec, "status": {"active": ["j"], "conditions": []}}
    new = conversion.convert(cronjobs, old, "batch.example.com/v1")
    assert list(new["spec"]["schedule"].values()) == parts
    assert conversion.convert(cronjobs, new, old["apiVersion"]) == old


def test_versions_that_differ_need_a_conversion():
    class Old(Resource, group="example.com", version="v1alpha1", kind="Login"):
        size: int

    (logins := Controller(Login)).serves(Old)
    with pytest.raises(SetupError, match="pass to_hub= and from_hub="):
        crd.definition(Login, logins.versions)
    with pytest.raises(SetupError, match="not another version"):
        logins.serves(CronJob)


@given(st.lists(st.integers(1, 24 * 100), min_size=30, max_size=30))
def test_the_authority_that_signs_has_long_been_trusted_and_outlives_the_next_check(steps):
    now, stored = datetime(2026, 1, 1, tzinfo=UTC), []
    stored = authorities.rotated(stored, now)
    for hours in steps:
        trusted, signing = stored, authorities.signer(stored, now)
        now += timedelta(hours=hours)
        stored = authorities.rotated(stored, now)
        assert authorities.signer(stored, now) in trusted
        assert len(stored) <= 2
        assert signing in stored or hours > 24 * 19


def test_a_secret_of_version_1_is_read():
    fixture = Path(__file__).parents[1] / "fixtures/webhook-secret-1.json"
    data = json.loads(fixture.read_text())["data"]
    assert authorities.as_data(authorities.from_data(data)) == data


def test_a_stored_object_that_its_models_validator_refuses_is_converted_whole():
    class OldSpec(Model):
        secret: str
        count: Annotated[int, AfterValidator(lambda value: 1 // value)]

    class Old(Resource, group="example.com", version="v1alpha1", kind="Login"):
        spec: OldSpec

    def up(old):
        return Login(spec=LoginSpec(password=old.spec.secret, size=old.spec.count))

    (logins := Controller(Login)).serves(Old, to_hub=up, from_hub=up)
    stored = login({"count": 0, "secret": "s"}) | {"apiVersion": "example.com/v1alpha1"}
    assert conversion.convert(logins, stored, "example.com/v1") == login(
        {"password": "s", "size": 0}
    )


def test_a_defaulter_that_fails_keeps_no_object_from_going():
    (logins := Controller(Login)).default(lambda obj: 1 / 0)
    going = login(finalizers=["example.com/a"], deletionTimestamp="2026-01-01T00:00:00Z")
    assert review(logins, "default", login(), old=going)["allowed"]
    assert not review(logins, "default", login())["allowed"]


@pytest.mark.parametrize("namespace", ["", "home"])
def test_a_webhook_on_pods_lets_its_own_pod_start(namespace):
    (pods := Controller(Pod)).default(lambda pod: None)
    address = registration.Address(installation="ours", home="home")
    [configuration] = registration.configurations([pods], address, namespace=namespace, selector="")
    said = {
        each["objectSelector"]["matchExpressions"][0]["operator"]: each["failurePolicy"]
        for each in configuration["webhooks"]
        if each["objectSelector"]["matchExpressions"][0]["key"] == "wakeline/self"
    }
    assert said == {"DoesNotExist": "Fail", "Exists": "Ignore"}


def test_only_a_part_that_an_apply_sends_may_lose_fields_in_conversion():
    def owning(*fields):
        owned = {"f:spec": {f"f:{each}": {} for each in fields}}
        head = {"apiVersion": "batch.example.com/v1alpha1"}
        metadata = {"managedFields": [head | {"fieldsV1": owned}]}
        return head | {"kind": "CronJob", "metadata": metadata, "spec": {"historyLimit": 7}}

    part = conversion.convert(cronjobs, owning("schedule"), "batch.example.com/v1")
    assert part["spec"] == {"historyLimit": 7}
    with pytest.raises(ValueError):
        conversion.convert(cronjobs, owning("historyLimit"), "batch.example.com/v1")
