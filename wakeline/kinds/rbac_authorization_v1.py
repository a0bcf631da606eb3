"""The kinds of rbac.authorization.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client

from wakeline._internal.models.typed_kind import TypedKind


class ClusterRole(TypedKind, group="rbac.authorization.k8s.io", version="v1", namespaced=False):
    aggregation_rule: client.V1AggregationRule | None = None
    rules: list[client.V1PolicyRule] | None = None


class ClusterRoleBinding(
    TypedKind, group="rbac.authorization.k8s.io", version="v1", namespaced=False
):
    role_ref: client.V1RoleRef
    subjects: list[client.RbacV1Subject] | None = None


class Role(TypedKind, group="rbac.authorization.k8s.io", version="v1"):
    rules: list[client.V1PolicyRule] | None = None


class RoleBinding(TypedKind, group="rbac.authorization.k8s.io", version="v1"):
    role_ref: client.V1RoleRef
    subjects: list[client.RbacV1Subject] | None = None
