"""The earlier operator, as people write them: it creates once, and patches afterwards."""

import os
from pathlib import Path

import kopf
from kubernetes import client, utils
from webapps import GROUP, children

OUTSIDE = Path(os.environ["OUTSIDE"])


def apply_service(name, namespace, spec):
    """Under a second field manager, and without force."""
    kopf.append_owner_reference(service := children(name, spec["image"], "")["Service"])
    client.CoreV1Api().patch_namespaced_service(
        name,
        namespace,
        service,
        field_manager="applier",
        _content_type="application/apply-patch+yaml",
    )


@kopf.on.create(GROUP, "webapps")
def create_fn(name, namespace, spec, **_):
    made = children(name, spec["image"], spec["password"])
    made["Deployment"]["spec"] = made["Deployment"]["spec"] | {"replicas": 3, "minReadySeconds": 7}
    made["ConfigMap"]["data"]["stale"] = "postgres://app:marker-password-2@db"
    made["obsolete"] = made["ConfigMap"] | {"metadata": {"name": f"{name}-obsolete"}}
    generated = {"metadata": {"generateName": f"{name}-run-"}, "data": {"copy": spec["password"]}}
    made["generated"] = made["ConfigMap"] | generated
    del made["Service"]
    apply_service(name, namespace, spec)
    for kind, each in made.items():
        each["metadata"]["namespace"] = namespace
        if kind != "Secret":
            kopf.append_owner_reference(each)
        utils.create_from_dict(client.ApiClient(), each)
    (OUTSIDE / name).touch()
    return {"id": f"id-of-{name}"}


@kopf.on.update(GROUP, "webapps")
def update_fn(name, namespace, spec, **_):
    apply_service(name, namespace, spec)
    change = {"data": {"image": spec["image"]}}
    client.CoreV1Api().patch_namespaced_config_map(name, namespace, change)


@kopf.on.delete(GROUP, "webapps")
def delete_fn(name, **_):
    (OUTSIDE / name).unlink()
