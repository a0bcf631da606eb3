"""A small kind, and ways to put a controller around a function, for the tests of the search."""

import pytest
from kubernetes import client
from pydantic import Field

from wakeline import Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap, Deployment, Job, Secret, StatefulSet

LABELS = {"app": "a"}


class AppSpec(Model):
    size: int = Field(default=1, ge=0, le=3)
    image: str = "app:1"


class AppStatus(Status):
    n: int = 0
    text: str | None = None
    names: list[str] = Field(default_factory=list)


class App(Resource, group="test.example.com", version="v1"):
    spec: AppSpec
    status: AppStatus


def app(name="a", **spec):
    head = {"apiVersion": "test.example.com/v1", "kind": "App"}
    return head | {"metadata": {"name": name}, "spec": spec}


def controller(reconcile, resource=App, **options):
    made = Controller(resource, **options)
    made.reconcile(reconcile)
    # Most of these give their children fixed names, and use only one of the fields.
    made.depends_on_neighbours()
    made.ignores(*(["spec"] if resource is App else []))
    return made


def found(controller, steps=None):
    """What the search says. The test that it prints must fail too."""
    with pytest.raises(AssertionError) as raised:
        testing.explore(steps or [app()], controller)
    said, _, test = str(raised.value).partition("A test to paste:\n")
    exec(test, pasted := {"controller": controller})
    with pytest.raises(AssertionError):
        pasted["test_what_explore_found"]()
    return said


def config_map(name="a", **data):
    return ConfigMap(metadata=Metadata(name=name), data={k: str(v) for k, v in data.items()})


def secret(name="a", **entries):
    return Secret(metadata=Metadata(name=name), string_data=entries)


def template(image="app:1", restart_policy=None, **container):
    containers = [client.V1Container(name="main", image=image, **container)]
    return client.V1PodTemplateSpec(
        metadata=client.V1ObjectMeta(labels=LABELS),
        spec=client.V1PodSpec(containers=containers, restart_policy=restart_policy),
    )


def deployment(size=1, image="app:1", **container):
    spec = client.V1DeploymentSpec(
        replicas=size,
        selector=client.V1LabelSelector(match_labels=LABELS),
        template=template(image, **container),
    )
    return Deployment(metadata=Metadata(name="a"), spec=spec)


def stateful_set(size=1, image="app:1", storage="1Gi"):
    claim = client.V1PersistentVolumeClaim(
        metadata=client.V1ObjectMeta(name="data"),
        spec=client.V1PersistentVolumeClaimSpec(
            access_modes=["ReadWriteOnce"],
            resources=client.V1VolumeResourceRequirements(requests={"storage": storage}),
        ),
    )
    spec = client.V1StatefulSetSpec(
        replicas=size,
        service_name="a",
        selector=client.V1LabelSelector(match_labels=LABELS),
        template=template(image),
        volume_claim_templates=[claim],
    )
    return StatefulSet(metadata=Metadata(name="a"), spec=spec)


def job(**metadata):
    spec = client.V1JobSpec(template=template(restart_policy="Never"))
    return Job(metadata=Metadata(**metadata), spec=spec)


def is_finished(job):
    return bool(job.status.conditions)
