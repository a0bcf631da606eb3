"""Kubernetes' own kinds. A group's module is imported when it is first used.

`make kinds` writes this file, from the `kubernetes` package.
"""

from typing import TYPE_CHECKING

from wakeline._internal.support import lazy
from wakeline.kinds.secret import Secret

if TYPE_CHECKING:
    from wakeline.kinds.admissionregistration_v1 import (
        MutatingAdmissionPolicy as MutatingAdmissionPolicy,
    )
    from wakeline.kinds.admissionregistration_v1 import (
        MutatingAdmissionPolicyBinding as MutatingAdmissionPolicyBinding,
    )
    from wakeline.kinds.admissionregistration_v1 import (
        MutatingWebhookConfiguration as MutatingWebhookConfiguration,
    )
    from wakeline.kinds.admissionregistration_v1 import (
        ValidatingAdmissionPolicy as ValidatingAdmissionPolicy,
    )
    from wakeline.kinds.admissionregistration_v1 import (
        ValidatingAdmissionPolicyBinding as ValidatingAdmissionPolicyBinding,
    )
    from wakeline.kinds.admissionregistration_v1 import (
        ValidatingWebhookConfiguration as ValidatingWebhookConfiguration,
    )
    from wakeline.kinds.apiextensions_v1 import CustomResourceDefinition as CustomResourceDefinition
    from wakeline.kinds.apiregistration_v1 import APIService as APIService
    from wakeline.kinds.apps_v1 import ControllerRevision as ControllerRevision
    from wakeline.kinds.apps_v1 import DaemonSet as DaemonSet
    from wakeline.kinds.apps_v1 import Deployment as Deployment
    from wakeline.kinds.apps_v1 import ReplicaSet as ReplicaSet
    from wakeline.kinds.apps_v1 import StatefulSet as StatefulSet
    from wakeline.kinds.authentication_v1 import SelfSubjectReview as SelfSubjectReview
    from wakeline.kinds.authentication_v1 import TokenReview as TokenReview
    from wakeline.kinds.authorization_v1 import LocalSubjectAccessReview as LocalSubjectAccessReview
    from wakeline.kinds.authorization_v1 import SelfSubjectAccessReview as SelfSubjectAccessReview
    from wakeline.kinds.authorization_v1 import SelfSubjectRulesReview as SelfSubjectRulesReview
    from wakeline.kinds.authorization_v1 import SubjectAccessReview as SubjectAccessReview
    from wakeline.kinds.autoscaling_v2 import HorizontalPodAutoscaler as HorizontalPodAutoscaler
    from wakeline.kinds.batch_v1 import CronJob as CronJob
    from wakeline.kinds.batch_v1 import Job as Job
    from wakeline.kinds.certificates_v1 import (
        CertificateSigningRequest as CertificateSigningRequest,
    )
    from wakeline.kinds.certificates_v1 import ClusterTrustBundle as ClusterTrustBundle
    from wakeline.kinds.certificates_v1 import PodCertificateRequest as PodCertificateRequest
    from wakeline.kinds.coordination_v1 import Lease as Lease
    from wakeline.kinds.core_v1 import Binding as Binding
    from wakeline.kinds.core_v1 import ComponentStatus as ComponentStatus
    from wakeline.kinds.core_v1 import ConfigMap as ConfigMap
    from wakeline.kinds.core_v1 import Endpoints as Endpoints
    from wakeline.kinds.core_v1 import Event as Event
    from wakeline.kinds.core_v1 import LimitRange as LimitRange
    from wakeline.kinds.core_v1 import Namespace as Namespace
    from wakeline.kinds.core_v1 import Node as Node
    from wakeline.kinds.core_v1 import PersistentVolume as PersistentVolume
    from wakeline.kinds.core_v1 import PersistentVolumeClaim as PersistentVolumeClaim
    from wakeline.kinds.core_v1 import Pod as Pod
    from wakeline.kinds.core_v1 import PodTemplate as PodTemplate
    from wakeline.kinds.core_v1 import ReplicationController as ReplicationController
    from wakeline.kinds.core_v1 import ResourceQuota as ResourceQuota
    from wakeline.kinds.core_v1 import Service as Service
    from wakeline.kinds.core_v1 import ServiceAccount as ServiceAccount
    from wakeline.kinds.discovery_v1 import EndpointSlice as EndpointSlice
    from wakeline.kinds.flowcontrol_apiserver_v1 import FlowSchema as FlowSchema
    from wakeline.kinds.flowcontrol_apiserver_v1 import (
        PriorityLevelConfiguration as PriorityLevelConfiguration,
    )
    from wakeline.kinds.networking_v1 import Ingress as Ingress
    from wakeline.kinds.networking_v1 import IngressClass as IngressClass
    from wakeline.kinds.networking_v1 import IPAddress as IPAddress
    from wakeline.kinds.networking_v1 import NetworkPolicy as NetworkPolicy
    from wakeline.kinds.networking_v1 import ServiceCIDR as ServiceCIDR
    from wakeline.kinds.node_v1 import RuntimeClass as RuntimeClass
    from wakeline.kinds.policy_v1 import PodDisruptionBudget as PodDisruptionBudget
    from wakeline.kinds.rbac_authorization_v1 import ClusterRole as ClusterRole
    from wakeline.kinds.rbac_authorization_v1 import ClusterRoleBinding as ClusterRoleBinding
    from wakeline.kinds.rbac_authorization_v1 import Role as Role
    from wakeline.kinds.rbac_authorization_v1 import RoleBinding as RoleBinding
    from wakeline.kinds.resource_v1 import DeviceClass as DeviceClass
    from wakeline.kinds.resource_v1 import DeviceTaintRule as DeviceTaintRule
    from wakeline.kinds.resource_v1 import ResourceClaim as ResourceClaim
    from wakeline.kinds.resource_v1 import ResourceClaimTemplate as ResourceClaimTemplate
    from wakeline.kinds.resource_v1 import ResourceSlice as ResourceSlice
    from wakeline.kinds.scheduling_v1 import PriorityClass as PriorityClass
    from wakeline.kinds.storage_v1 import CSIDriver as CSIDriver
    from wakeline.kinds.storage_v1 import CSINode as CSINode
    from wakeline.kinds.storage_v1 import CSIStorageCapacity as CSIStorageCapacity
    from wakeline.kinds.storage_v1 import StorageClass as StorageClass
    from wakeline.kinds.storage_v1 import VolumeAttachment as VolumeAttachment
    from wakeline.kinds.storage_v1 import VolumeAttributesClass as VolumeAttributesClass
    from wakeline.kinds.storagemigration_v1 import (
        StorageVersionMigration as StorageVersionMigration,
    )

__all__ = ["ConfigMap", "Namespace", "Pod", "Secret"]

_HOMES = {
    "APIService": "apiregistration_v1",
    "Binding": "core_v1",
    "CSIDriver": "storage_v1",
    "CSINode": "storage_v1",
    "CSIStorageCapacity": "storage_v1",
    "CertificateSigningRequest": "certificates_v1",
    "ClusterRole": "rbac_authorization_v1",
    "ClusterRoleBinding": "rbac_authorization_v1",
    "ClusterTrustBundle": "certificates_v1",
    "ComponentStatus": "core_v1",
    "ConfigMap": "core_v1",
    "ControllerRevision": "apps_v1",
    "CronJob": "batch_v1",
    "CustomResourceDefinition": "apiextensions_v1",
    "DaemonSet": "apps_v1",
    "Deployment": "apps_v1",
    "DeviceClass": "resource_v1",
    "DeviceTaintRule": "resource_v1",
    "EndpointSlice": "discovery_v1",
    "Endpoints": "core_v1",
    "Event": "core_v1",
    "FlowSchema": "flowcontrol_apiserver_v1",
    "HorizontalPodAutoscaler": "autoscaling_v2",
    "IPAddress": "networking_v1",
    "Ingress": "networking_v1",
    "IngressClass": "networking_v1",
    "Job": "batch_v1",
    "Lease": "coordination_v1",
    "LimitRange": "core_v1",
    "LocalSubjectAccessReview": "authorization_v1",
    "MutatingAdmissionPolicy": "admissionregistration_v1",
    "MutatingAdmissionPolicyBinding": "admissionregistration_v1",
    "MutatingWebhookConfiguration": "admissionregistration_v1",
    "Namespace": "core_v1",
    "NetworkPolicy": "networking_v1",
    "Node": "core_v1",
    "PersistentVolume": "core_v1",
    "PersistentVolumeClaim": "core_v1",
    "Pod": "core_v1",
    "PodCertificateRequest": "certificates_v1",
    "PodDisruptionBudget": "policy_v1",
    "PodTemplate": "core_v1",
    "PriorityClass": "scheduling_v1",
    "PriorityLevelConfiguration": "flowcontrol_apiserver_v1",
    "ReplicaSet": "apps_v1",
    "ReplicationController": "core_v1",
    "ResourceClaim": "resource_v1",
    "ResourceClaimTemplate": "resource_v1",
    "ResourceQuota": "core_v1",
    "ResourceSlice": "resource_v1",
    "Role": "rbac_authorization_v1",
    "RoleBinding": "rbac_authorization_v1",
    "RuntimeClass": "node_v1",
    "SelfSubjectAccessReview": "authorization_v1",
    "SelfSubjectReview": "authentication_v1",
    "SelfSubjectRulesReview": "authorization_v1",
    "Service": "core_v1",
    "ServiceAccount": "core_v1",
    "ServiceCIDR": "networking_v1",
    "StatefulSet": "apps_v1",
    "StorageClass": "storage_v1",
    "StorageVersionMigration": "storagemigration_v1",
    "SubjectAccessReview": "authorization_v1",
    "TokenReview": "authentication_v1",
    "ValidatingAdmissionPolicy": "admissionregistration_v1",
    "ValidatingAdmissionPolicyBinding": "admissionregistration_v1",
    "ValidatingWebhookConfiguration": "admissionregistration_v1",
    "VolumeAttachment": "storage_v1",
    "VolumeAttributesClass": "storage_v1",
}

if not TYPE_CHECKING:  # Hidden, so that type checkers still report a misspelt name.
    __getattr__ = lazy.finder_in_modules(__name__, _HOMES)
