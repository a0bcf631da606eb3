"""A Bucket is an S3 bucket, with its name in a ConfigMap. boto3 reads its usual variables."""

from contextlib import suppress
from functools import cache
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import boto3

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status
from wakeline.kinds import ConfigMap


class BucketSpec(Model):
    versioned: bool = False


class Bucket(Resource, group="s3.example.com", version="v1"):
    spec: BucketSpec
    status: Status


@cache
def s3() -> Any:
    return boto3.Session().client("s3")


def put_bucket(name: str, versioned: bool) -> None:
    with suppress(s3().exceptions.BucketAlreadyOwnedByYou):
        s3().create_bucket(Bucket=name)
    wanted = {"Status": "Enabled" if versioned else "Suspended"}
    s3().put_bucket_versioning(Bucket=name, VersioningConfiguration=wanted)


def delete_bucket(name: str) -> None:
    with suppress(s3().exceptions.NoSuchBucket):  # S3 refuses to delete one that is not empty.
        s3().delete_bucket(Bucket=name)


def name_in_s3(names: Metadata) -> str:
    return str(uuid5(NAMESPACE_URL, f"{names.namespace}/{names.name}"))


buckets = Controller(Bucket, owns=[ConfigMap])


@buckets.reconcile
async def provide(bucket: Bucket, ctx: Context) -> Poll:
    name = name_in_s3(bucket.metadata)
    await ctx.call(put_bucket, name, bucket.spec.versioned)
    await ctx.ensure(ConfigMap(metadata=Metadata(name=bucket.metadata.name), data={"bucket": name}))
    ctx.set_condition("Ready", True, "Provided")
    return Poll(after=300)


@buckets.finalize
async def remove(bucket: Bucket, ctx: Context) -> None:
    await ctx.call(delete_bucket, name_in_s3(bucket.metadata))
