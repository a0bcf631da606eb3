"""The kind that both operators of a takeover serve, and the children that they agree on."""

from wakeline import Model, Resource, Sensitive, Status

GROUP = "takeover.example.com"

OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
CRD = {
    "metadata": {"name": f"webapps.{GROUP}"},
    "spec": {
        "group": GROUP,
        "names": {"kind": "WebApp", "plural": "webapps"},
        "scope": "Namespaced",
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": OPEN}}
        ],
    },
}


class WebAppSpec(Model):
    image: str
    password: Sensitive[str] = ""


class WebAppStatus(Status):
    inherited: str | None = None


class WebApp(Resource, group=GROUP, version="v1"):
    spec: WebAppSpec
    status: WebAppStatus


def children(name, image, password):
    labels = {"app": name}
    container = {"name": "main", "image": image, "ports": [{"containerPort": 80}]}
    container["env"] = [{"name": "PASSWORD", "value": password}]
    pod = {"containers": [container], "serviceAccountName": "app"}
    workload = {"selector": {"matchLabels": labels}}
    workload["template"] = {"metadata": {"labels": labels}, "spec": pod}
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": storage}]}
    parts = {
        "apps/v1 Deployment": {"spec": workload},
        "apps/v1 StatefulSet": {"spec": workload | claims | {"serviceName": name}},
        "batch/v1 Job": {"spec": {"template": {"spec": pod | {"restartPolicy": "Never"}}}},
        "v1 Service": {
            "metadata": {"name": name, "annotations": {"image": image}},
            "spec": {"type": "NodePort", "selector": labels, "ports": [{"port": 80}]},
        },
        "v1 PersistentVolumeClaim": {"spec": storage},
        "v1 Secret": {"stringData": {"password": password}},
        "v1 ConfigMap": {"data": {"image": image}},
    }
    return {
        head.split()[1]: dict(zip(("apiVersion", "kind"), head.split(), strict=True))
        | {"metadata": {"name": name}}
        | body
        for head, body in parts.items()
    }
