"""Whether a cluster is ready for a controller, and if not, what would mend it."""

from collections.abc import Iterable

from wakeline._internal.objects.documents import Json
from wakeline.errors import ApiError
from wakeline.kube.cluster import Cluster
from wakeline.kube.permissions import Permission
from wakeline.resource import Resource

_REVIEW: Json = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview"}
_GRANT = "grant the roles that `wakeline manifests --rbac` prints"
_KCP_DENIAL = ": access denied"
_GRANT_UNDER_KCP = "unless kcp is still starting, grant the roles in deploy/kcp/access.yaml"


async def what_is_missing(cluster: Cluster, resource: type[Resource]) -> str | None:
    kind = resource.__kind__
    served = await cluster.served(kind.api_version)
    if kind.plural not in served:
        return f"the CRD {kind} is not installed"
    if "status" in resource.model_fields and f"{kind.plural}/status" not in served:
        return f"the CRD {kind} has no status subresource"
    return None


async def denied(cluster: Cluster, permissions: Iterable[Permission]) -> list[Permission]:
    return [each for each in permissions if not await _allowed(cluster, each)]


async def require_served(cluster: Cluster, resource: type[Resource]) -> None:
    if lack := await what_is_missing(cluster, resource):
        raise ApiError(f"{lack}; waiting for it. Apply it with `wakeline install`", status=404)


async def require_allowed(cluster: Cluster, permissions: Iterable[Permission]) -> None:
    if lacking := await denied(cluster, permissions):
        raise ApiError(f"RBAC does not let us {', '.join(map(str, lacking))}", status=403)


def with_remedy(error: ApiError) -> str:
    if error.status != 403:
        return str(error)
    remedy = _GRANT_UNDER_KCP if _KCP_DENIAL in str(error) else _GRANT
    return f"{error}; waiting for access: {remedy}"


async def _allowed(cluster: Cluster, permission: Permission) -> bool:
    resource, _, subresource = permission.resource.partition("/")
    if served := cluster.discovery.of(permission.group, resource):
        resource = served.plural
    attributes = permission._asdict() | {"resource": resource, "subresource": subresource}
    review = await cluster.create(
        "authorization.k8s.io/v1/selfsubjectaccessreviews",
        "",
        _REVIEW | {"spec": {"resourceAttributes": attributes}},
    )
    return bool(review["status"]["allowed"])
