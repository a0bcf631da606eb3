"""Seeded requests, sound and unsound, for a custom resource and for the common built-in kinds."""

from typing import Annotated, Any, Literal

from pydantic import Field

from wakeline import Model, Quantity, Resource, Rule, Status
from wakeline._internal.objects.documents import without_nulls
from wakeline.schema import ListMap, Nullable


class Listener(Model):
    name: str = Field(pattern="^[a-z]+$")
    port: int = Field(default=80, ge=1, le=65535)


class Window(Model, rules=[Rule("self.low <= self.high", "low is above high")]):
    low: int = 0
    high: int = 10


class SampleSpec(Model):
    size: int = Field(ge=0, lt=5)
    tier: Literal["small", "large"] = "small"
    zone: Annotated[str, Field(max_length=4), Rule("self == oldSelf")] | None = None
    disk: (
        Annotated[
            str, Field(max_length=9), Rule("quantity(self).compareTo(quantity(oldSelf)) >= 0")
        ]
        | None
    ) = None
    memory: Quantity | None = None
    ratio: float | None = Field(default=None, gt=0, le=1)
    limit: Nullable[int] = 5
    target: int | str | None = None
    window: Window | None = None
    tags: list[str] | None = Field(default=None, max_length=2)
    notes: dict[str, str] | None = None
    listeners: Annotated[list[Listener], ListMap("name")] | None = None
    anything: dict[str, Any] | None = None


class SampleStatus(Status):
    count: int = Field(default=0, ge=0)


class Sample(Resource, group="differential.example.com", version="v1"):
    spec: SampleSpec
    status: SampleStatus


KINDS = [
    Sample,
    Resource.untyped("apps/v1", "Deployment"),
    Resource.untyped("apps/v1", "StatefulSet"),
    Resource.untyped("batch/v1", "Job"),
    Resource.untyped("v1", "ConfigMap"),
    Resource.untyped("v1", "PersistentVolumeClaim"),
    Resource.untyped("v1", "Pod"),
    Resource.untyped("v1", "Secret"),
    Resource.untyped("v1", "Service"),
]


class Requests:
    def __init__(self, kind, chance):
        self.kind, self.chance = kind.__kind__, chance

    def next(self):
        """A verb, a name, and its further arguments."""
        verb = self.pick("create", "patch", "patch", "apply", "apply", "apply", "status", "delete")
        name = self.pick("a", "b", bad=["Upper", "1st", "a.b", "x" * 64])
        body = {"apiVersion": self.kind.api_version, "kind": self.kind.name}
        body |= {"metadata": self.metadata() | {"name": name}}
        body = without_nulls(body | getattr(self, self.kind.name.lower())())
        if verb == "status" and self.kind.name == "Sample":
            return "patch_status", name, [{"status": {"count": self.pick(1, 2, None, bad=[-1])}}]
        if verb in ("patch", "status"):
            return "patch", name, [self.fragment(body)]
        managers = {"create": ["", "one"], "apply": ["one", "one", "two"], "delete": [""]}
        return verb, name, [body, self.chance.choice(managers[verb])]

    def pick(self, *good, bad=()):
        return self.chance.choice(bad if bad and self.chance.random() < 0.03 else good)

    def rarely(self, *values):
        return self.chance.choice(values) if self.chance.random() < 0.15 else None

    def fragment(self, value):
        """A merge patch that sets or removes one field."""
        name = self.chance.choice([each for each in value if each not in ("apiVersion", "kind")])
        if name == "name":
            return {}
        if isinstance(value[name], dict) and value[name]:
            return {name: self.fragment(value[name])}
        return {name: self.pick(value[name], value[name], None)}

    def labels(self):
        good = (None, {}, {"x": "1"}, {"x": "2", "y": "1"}, {"example.com/z": ""})
        return self.pick(*good, bad=[{"x": "no good"}, {"-": "1"}, {"x": 1}, {"x": "v" * 64}])

    def metadata(self):
        annotations = self.pick(None, None, {"note": "any text"}, bad=[{"no good": "1"}])
        return {"labels": self.labels(), "annotations": annotations}

    def sample(self):
        one, two = {"name": "one"}, {"name": "two", "port": 81}
        spec = {
            "size": self.pick(0, 1, 4, bad=[5, -1, "1", None, 1.5]),
            "tier": self.pick(None, "large", bad=["huge", 1]),
            "zone": self.pick(None, "a", "a", "b", bad=["toolong"]),
            "disk": self.pick(None, "1Gi", "1024Mi", "2Gi"),
            "memory": self.pick(None, "1Gi", 2, 0.5, bad=[0, "lots", True, []]),
            "ratio": self.pick(None, 0.5, 1, bad=[0, 1.5]),
            "limit": self.pick(None, 1),
            "target": self.pick(None, 80, "http", bad=[0.5]),
            "window": self.pick(None, {}, {"low": 3}, {"high": 5}, bad=[{"low": 11}]),
            "tags": self.pick(None, [], ["a"], ["b", "a"], bad=[["a", "b", "c"], [1]]),
            "notes": self.pick(None, {"a": "1"}, {"b": "2"}, bad=[{"a": 1}]),
            "listeners": self.pick(
                None, [one], [two], [one, two], bad=[[one, one], [{"name": "1"}]]
            ),
            "anything": self.pick(None, {"a": {"b": [1]}}, {"a": {"c": True}}),
            "unknown": self.pick(None, bad=[1]),
        }
        return {"spec": spec}

    def pod_spec(self, restart_policy):
        resources = [{"limits": {"cpu": 0.5}}, {"requests": {"memory": "1024Mi", "cpu": "1000m"}}]
        above_limit = {"requests": {"cpu": 2}, "limits": {"cpu": 1}}
        from_field = {"name": "B", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
        container = {
            "name": self.pick("main", bad=["Main", ""]),
            "image": self.pick("app:1", "app:1", "app:2", "app", bad=[None]),
            "env": self.rarely(
                [{"name": "A", "value": "1"}], [from_field], [{"name": "C", "value": ""}]
            ),
            "ports": self.pick(
                None, None, [{"containerPort": 80}], bad=[[{"containerPort": 70000}]]
            ),
            "resources": self.pick(
                None, None, *resources, bad=[above_limit, {"limits": {"cpu": "x"}}]
            ),
            "readinessProbe": self.rarely({"httpGet": {"port": 80}}),
            "volumeMounts": self.pick(None, bad=[[{"name": "absent", "mountPath": "/a"}]]),
            "args": self.pick(None, [], bad=["text"]),
            "imagePulPolicy": self.pick(None, bad=["Always"]),
        }
        return {
            "containers": self.pick([container], bad=[[], [container, container]]),
            "restartPolicy": self.pick(restart_policy, bad=["Sometimes", "Always", "Never"]),
            "volumes": self.rarely([{"name": "config", "configMap": {"name": "a"}}]),
            "nodeSelector": self.rarely({"disk": "ssd"}, {"zone": "a"}),
        }

    def pod(self):
        return {"spec": self.pod_spec(None)}

    def workload(self):
        app = self.pick("a", bad=["b"])
        labels = self.pick({"app": app}, {"app": app, "x": "1"}, bad=[{"app": "other"}])
        return {
            "replicas": self.pick(None, 0, 2, bad=[-1, "2"]),
            "selector": self.pick({"matchLabels": {"app": app}}, bad=[None, {}]),
            "template": {"metadata": {"labels": labels}, "spec": self.pod_spec(None)},
        }

    def deployment(self):
        strategy = self.rarely({"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 1}})
        return {"spec": self.workload() | {"strategy": strategy}}

    def statefulset(self):
        claim = {"metadata": {"name": "data"}, "spec": self.claim_spec(self.rarely("2Gi") or "1Gi")}
        spec = {
            "serviceName": self.pick("a", bad=["b", None]),
            "volumeClaimTemplates": [claim],
            "updateStrategy": self.rarely({"type": "OnDelete"}),
            "podManagementPolicy": self.pick(None, bad=["Parallel"]),
        }
        return {"spec": self.workload() | spec}

    def job(self):
        spec = {
            "template": {"spec": self.pod_spec("Never")},
            "backoffLimit": self.pick(None, 0, 3, bad=[-1]),
            "completions": self.rarely(2),
        }
        return {"spec": spec}

    def claim_spec(self, size):
        return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}

    def persistentvolumeclaim(self):
        spec = self.claim_spec(self.pick("1Gi", "1024Mi", bad=["2Gi", "0", "much", None]))
        modes = self.pick(["ReadWriteOnce"], bad=[None, ["ReadWriteMany"]])
        return {"spec": spec | {"accessModes": modes}}

    def configmap(self):
        good = (None, {}, {"a": "1"}, {"a": "2", "b": ""})
        data = self.pick(*good, bad=[{"a": 1}, {"no good": "1"}])
        return {"data": data, "immutable": self.rarely(True), "spec": self.pick(None, bad=[{}])}

    def secret(self):
        return {
            "data": self.pick(None, {"a": "YQ=="}, {"a": "Yg==", "b": "Yg=="}, bad=[{"a": "b!"}]),
            "stringData": self.rarely({"c": "text"}),
            "type": self.pick(None, None, "Opaque", bad=["example.com/other", "kubernetes.io/tls"]),
        }

    def service(self):
        web, admin = {"name": "web", "port": 80}, {"name": "admin", "port": 81, "targetPort": "a"}
        unnamed = [{"port": 1}, {"port": 2}]
        spec = {
            "ports": self.pick([web], [web, admin], [admin], bad=[None, unnamed, [{"port": 0}]]),
            "selector": self.pick({"app": "a"}, {"app": "a", "x": "1"}, {"app": "b"}),
            "type": self.pick(None, None, "NodePort", "LoadBalancer", bad=["Other"]),
            "clusterIP": self.pick(None, bad=["None"]),
        }
        return {"spec": spec}
