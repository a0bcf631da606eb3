"""What examples/buckets.py does, on kopf. Its CRD is in crd.yaml."""

from contextlib import suppress
from functools import cache
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import boto3
import kopf
from kubernetes import client


@cache
def s3() -> Any:
    return boto3.Session().client("s3")


def name_in_s3(meta: kopf.Meta) -> str:
    return str(uuid5(NAMESPACE_URL, f"{meta.namespace}/{meta.name}"))


@kopf.on.create("buckets.s3.example.com")
@kopf.on.update("buckets.s3.example.com")
@kopf.timer("buckets.s3.example.com", interval=300, initial_delay=300)
def provide(meta: kopf.Meta, spec: kopf.Spec, patch: kopf.Patch, **_: Any) -> None:
    name = name_in_s3(meta)
    with suppress(s3().exceptions.BucketAlreadyOwnedByYou):
        s3().create_bucket(Bucket=name)
    wanted = {"Status": "Enabled" if spec.get("versioned") else "Suspended"}
    s3().put_bucket_versioning(Bucket=name, VersioningConfiguration=wanted)
    config: Any = {"metadata": {"name": meta["name"]}, "data": {"bucket": name}}
    kopf.adopt(config)
    try:
        client.CoreV1Api().create_namespaced_config_map(meta["namespace"], config)
    except client.ApiException as error:
        if error.status != 409:
            raise
        client.CoreV1Api().patch_namespaced_config_map(meta["name"], meta["namespace"], config)
    patch.status["conditions"] = [{"type": "Ready", "status": "True", "reason": "Provided"}]


@kopf.on.delete("buckets.s3.example.com")
def remove(meta: kopf.Meta, **_: Any) -> None:
    with suppress(s3().exceptions.NoSuchBucket):  # S3 refuses to delete one that is not empty.
        s3().delete_bucket(Bucket=name_in_s3(meta))
