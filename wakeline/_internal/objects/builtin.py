"""What is known of a kind's plural and scope without an API server: roles are printed offline."""

_CLUSTER_SCOPED = {
    "": "ComponentStatus Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": (
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration"
    ),
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io": "IPAddress IngressClass ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io": "DeviceClass ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
}


def is_own_group(group: str) -> bool:
    """Kubernetes' own groups have no dot, or end in k8s.io."""
    return "." not in group or group.endswith(".k8s.io")


def is_namespaced(group: str, kind: str) -> bool:
    return kind not in _CLUSTER_SCOPED.get(group, "").split()


def is_scalable(group: str, kind: str) -> bool:
    workloads = {
        "": ("ReplicationController",),
        "apps": ("Deployment", "ReplicaSet", "StatefulSet"),
    }
    return kind in workloads.get(group, ())


def plural_of(group: str, kind: str) -> str:
    """Right for Kubernetes' own kinds, and a guess for any other."""
    noun = kind.lower()
    if (group, kind) == ("", "Endpoints"):
        return noun
    if noun.endswith(("s", "x", "z", "ch", "sh")):
        return noun + "es"
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return noun[:-1] + "ies"
    return noun + "s"
