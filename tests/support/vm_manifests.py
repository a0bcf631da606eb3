"""Manifests for simulations of the VM controller."""

from wakeline.controllers.vm import VirtualMachine


def manifest(kind, name, namespace="default", **spec):
    head = {"apiVersion": "cloudnative.tw/v1alpha1", "kind": kind.__name__}
    return head | {"metadata": {"name": name, "namespace": namespace}, "spec": spec}


def vm(name="web", **spec):
    return manifest(VirtualMachine, name, **{"resource": {"cpu": 1, "memory": "1Gi"}} | spec)
