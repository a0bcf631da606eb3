"""A policy that leaves out its repository's namespace misses that repository's changes."""

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Status, testing

REPORT = "https://github.com/fluxcd/image-reflector-controller/pull/199"


class ImageRepositorySpec(Model):
    tags: list[str] = Field(default_factory=list)
    """Stands for the result of the last scan."""


class ImageRepository(Resource, group="image.example.com", version="v1"):
    spec: ImageRepositorySpec
    status: Status


class Reference(Model):
    name: str = Field(pattern="^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")
    namespace: str | None = Field(default=None, pattern="^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")


class ImagePolicySpec(Model):
    repository: Reference


class ImagePolicyStatus(Status):
    latest: str | None = None
    index_key: str | None = None


class ImagePolicy(Resource, group="image.example.com", version="v1"):
    spec: ImagePolicySpec
    status: ImagePolicyStatus


def manifest(kind: str, name: str, **spec) -> dict:
    version = "image.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [
    manifest("ImageRepository", "app", tags=["1.0", "1.1"]),
    manifest("ImagePolicy", "newest", repository={"name": "app"}),
]


def make(fixed: bool) -> Controller:
    policies = Controller(ImagePolicy)
    policies.watches(ImageRepository, named_by="spec.repository" if fixed else "status.indexKey")

    @policies.reconcile
    async def reconcile(policy: ImagePolicy, ctx: Context) -> None:
        named = policy.spec.repository
        if not fixed:
            policy.status.index_key = named.namespace and f"{named.namespace}/{named.name}"
        namespace = named.namespace or policy.metadata.namespace
        repository = await ctx.get(ImageRepository, named.name, namespace=namespace)
        policy.status.latest = max(repository.spec.tags, default=None) if repository else None
        is_found = policy.status.latest is not None
        ctx.set_condition("Ready", is_found, "Resolved" if is_found else "NoTags")

    return policies


def check(*controllers) -> None:
    scanned = manifest("ImageRepository", "app", tags=["1.0", "1.1", "1.2"])
    ending = testing.simulate([*SAMPLES, scanned], *controllers)
    assert ending.get(ImagePolicy, "newest").status.latest == "1.2"
