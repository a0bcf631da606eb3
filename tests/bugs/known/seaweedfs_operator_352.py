"""A Bucket cannot be deleted once its cluster is gone, since cleanup looks that up first."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, Model, ReconcileError, Resource, Rule, Status, testing

REPORT = "https://github.com/seaweedfs/seaweedfs-operator/issues/352"
SAMPLES = [
    {"apiVersion": "weed.example.com/v1", "kind": "Seaweed", "metadata": {"name": "main"}},
    {
        "apiVersion": "weed.example.com/v1",
        "kind": "Bucket",
        "metadata": {"name": "photos"},
        "spec": {"cluster": "main"},
    },
]


class Seaweed(Resource, group="weed.example.com", version="v1"):
    status: Status


class BucketSpec(Model):
    cluster: Annotated[
        str,
        Field(pattern=r"^[a-z][a-z0-9]*$", max_length=63),
        Rule("self == oldSelf", "it cannot change"),
    ]


class Bucket(Resource, group="weed.example.com", version="v1"):
    spec: BucketSpec
    status: Status


class Filer:
    async def create(self, cluster: str, bucket: str) -> None: ...
    async def drop(self, cluster: str, bucket: str) -> None: ...


class FakeFiler:
    def __init__(self) -> None:
        self.buckets: set[tuple[str, str]] = set()

    def create(self, cluster: str, bucket: str) -> None:
        self.buckets.add((cluster, bucket))

    def drop(self, cluster: str, bucket: str) -> None:
        self.buckets.discard((cluster, bucket))

    def inventory(self) -> list[str]:
        return sorted("/".join(each) for each in self.buckets)


def make(fixed: bool) -> Controller:
    buckets = Controller(Bucket, services={Filer: Filer()}, fakes={Filer: FakeFiler})
    buckets.watches(Seaweed, named_by="spec.cluster")

    @buckets.reconcile
    async def provide(bucket: Bucket, ctx: Context) -> None:
        if await ctx.get(Seaweed, bucket.spec.cluster) is None:
            raise ReconcileError("the cluster is not found")
        await ctx.service(Filer).create(
            f"{bucket.metadata.namespace}/{bucket.spec.cluster}", bucket.metadata.name
        )
        ctx.set_condition("Ready", True, "Created")

    @buckets.finalize
    async def remove(bucket: Bucket, ctx: Context) -> None:
        if not fixed and await ctx.get(Seaweed, bucket.spec.cluster) is None:
            raise ReconcileError("the cluster is not found")
        await ctx.service(Filer).drop(
            f"{bucket.metadata.namespace}/{bucket.spec.cluster}", bucket.metadata.name
        )

    return buckets


def check(*controllers) -> None:
    assert not testing.simulate([*SAMPLES, *map(testing.deleted, SAMPLES)], *controllers).all(
        Bucket
    )
