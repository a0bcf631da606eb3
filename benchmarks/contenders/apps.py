"""The ordinary job, as plain documents: an App owns a Deployment, a Service and a Secret."""

from typing import Any

GROUP, VERSION, PLURAL = "bench.example.com", "v1", "apps"
PORT = 8080


def deployment_spec(name: str, spec: dict[str, Any]) -> dict[str, Any]:
    container = {
        "name": "app",
        "image": spec["image"],
        "ports": [{"containerPort": PORT}],
        "envFrom": [{"secretRef": {"name": name}}],
    }
    return {
        "replicas": spec["replicas"],
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
    }


def service_spec(name: str) -> dict[str, Any]:
    """Headless, since a cluster has few addresses to give out."""
    return {"clusterIP": "None", "selector": {"app": name}, "ports": [{"port": PORT}]}


def dsn(name: str) -> str:
    return f"postgresql://{name}.databases.example.com/app"
