"""The objects that run an operator in a cluster: one Deployment, and all that it needs. No I/O."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import OWN_LABEL
from wakeline.controller import Controller
from wakeline.kube import permissions
from wakeline.runtime import definitions
from wakeline.runtime.options import EMBEDDED, lease_name
from wakeline.runtime.webhooks import registration

_PROBES_PORT = 8080
_WEBHOOKS_PORT = 9443
_STATE_SIZE = "1Gi"
"""The log and the journal take 256 MiB each at most."""
_STATE = "/state"
_CERTIFICATES = "/etc/wakeline/webhooks"


@dataclass(frozen=True, kw_only=True)
class Install:
    controllers: Sequence[Controller[Any]]
    references: Sequence[str]
    """What `--controller` takes for them, in the image's working folder."""
    image: str
    installation: str
    home: str
    namespace: str = ""
    selector: str = ""
    lease_lock_name: str | None = None
    replicas: int | None = None
    """`None` is one Pod with an embedded NATS. Any number needs NATS and Postgres."""
    webhook_secret: str | None = None
    """A TLS Secret to serve the webhooks with, in place of the workers' own certificates."""
    storage_class: str | None = None
    fs_group: int | None = None
    """No id is fixed unless it is asked for: OpenShift admits only the namespace's own."""

    def documents(self) -> list[Json]:
        """In an order in which they can be applied."""
        address = registration.Address(installation=self.installation, home=self.home)
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": self._metadata()}
        return [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.home}},
            *definitions.crds(self.controllers, address),
            account,
            *self._roles(),
            *([self._service()] if self._has_webhooks else []),
            *([self._claim()] if self.replicas is None else []),
            self._deployment(),
            *([self._disruption_budget()] if (self.replicas or 1) > 1 else []),
            *registration.configurations(
                self.controllers, address, namespace=self.namespace, selector=self.selector
            ),
        ]

    @property
    def _has_webhooks(self) -> bool:
        return any(map(registration.actions, self.controllers))

    @property
    def _labels(self) -> Json:
        return {"app.kubernetes.io/name": self.installation}

    def _metadata(self, name: str = "") -> Json:
        labels = self._labels | {OWN_LABEL: self.installation}
        return {"name": name or self.installation, "namespace": self.home, "labels": labels}

    def _claim(self) -> Json:
        spec: Json = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": _STATE_SIZE}},
        }
        if self.storage_class is not None:
            spec["storageClassName"] = self.storage_class
        head = {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
        return head | {"metadata": self._metadata(), "spec": spec}

    def _roles(self) -> list[Json]:
        lease = lease_name(self.lease_lock_name, self.installation)
        needed = permissions.for_election(self.home, lease)
        for each in self.controllers:
            needed += permissions.for_watcher(each, self.namespace)
            needed += permissions.for_worker(each, self.namespace)
            needed += (
                one
                for one in registration.permissions(each, self.installation, self.home)
                if not (self.webhook_secret and one.resource == "secrets")
            )
        name = f"{self.installation}:{self.home}"
        return permissions.roles(name, self.installation, self.home, needed)

    def _service(self) -> Json:
        return {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": self._metadata(registration.shared_name(self.installation)),
            "spec": {"selector": self._labels, "ports": [{"port": 443, "targetPort": "webhooks"}]},
        }

    def _disruption_budget(self) -> Json:
        return {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": self._metadata(),
            "spec": {
                "maxUnavailable": 1,
                "unhealthyPodEvictionPolicy": "AlwaysAllow",
                "selector": {"matchLabels": self._labels},
            },
        }

    def _deployment(self) -> Json:
        is_sole = self.replicas is None
        state: Json = {"persistentVolumeClaim": {"claimName": self.installation}}
        volumes: list[Json] = [
            {"name": "tmp", "emptyDir": {}},
            {"name": "state"} | (state if is_sole else {"emptyDir": {}}),
        ]
        if self._has_webhooks and self.webhook_secret:
            volumes.append({"name": "webhooks", "secret": {"secretName": self.webhook_secret}})
        pod: Json = {
            "serviceAccountName": self.installation,
            "enableServiceLinks": False,  # A Service's variables could look like our options.
            "securityContext": {
                "runAsNonRoot": True,
                "seccompProfile": {"type": "RuntimeDefault"},
                **({} if self.fs_group is None else {"fsGroup": self.fs_group}),
            },
            "containers": [self._container()],
            "volumes": volumes,
        }
        if (self.replicas or 1) > 1:
            spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname"}
            spread |= {"whenUnsatisfiable": "ScheduleAnyway"}
            pod["topologySpreadConstraints"] = [
                spread | {"labelSelector": {"matchLabels": self._labels}}
            ]
        scraped = {"prometheus.io/scrape": "true", "prometheus.io/port": str(_PROBES_PORT)}
        labels = self._metadata()["labels"]
        template = {"metadata": {"labels": labels, "annotations": scraped}, "spec": pod}
        # The volume takes one Pod at a time. A server-side apply cannot switch to Recreate.
        one_at_a_time = {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}
        return {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": self._metadata(),
            "spec": {
                "replicas": self.replicas or 1,
                "selector": {"matchLabels": self._labels},
                "template": template,
                **(one_at_a_time if is_sole else {}),
            },
        }

    def _container(self) -> Json:
        container: Json = {
            "name": "operator",
            "image": self.image,
            "command": ["wakeline"],
            "args": [_literal(each) for each in self._arguments()],
            "env": self._variables(),
            "ports": [{"name": "probes", "containerPort": _PROBES_PORT}],
            # Python's imports can take minutes on a node that is short of CPU.
            "startupProbe": _probe("/healthz") | {"periodSeconds": 2, "failureThreshold": 150},
            "readinessProbe": _probe("/readyz") | {"periodSeconds": 5},
            "livenessProbe": _probe("/healthz"),
            "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": [
                {"name": "tmp", "mountPath": "/tmp"},
                {"name": "state", "mountPath": _STATE},
            ],
        }
        if self._has_webhooks:
            container["ports"].append({"name": "webhooks", "containerPort": _WEBHOOKS_PORT})
            # The watch of a kind may need its conversion, so the Service cannot wait for that.
            container["readinessProbe"]["httpGet"]["path"] = "/readyz/webhooks"
            # The Service sends requests for a moment after a Pod is told to stop.
            container["lifecycle"] = {"preStop": {"exec": {"command": ["sleep", "3"]}}}
        if self._has_webhooks and self.webhook_secret:
            mount = {"name": "webhooks", "mountPath": _CERTIFICATES, "readOnly": True}
            container["volumeMounts"].append(mount)
        return container

    def _arguments(self) -> list[str]:
        given = {
            "selector": self.selector,
            "listen": f"*:{_PROBES_PORT}",
            "log-format": "json",
        }
        if self.replicas is None:
            given |= {"log-max-bytes": "256Mi", "journal-max-bytes": "256Mi"}
        if self._has_webhooks:
            given["webhook-listen"] = f"*:{_WEBHOOKS_PORT}"
        if self._has_webhooks and self.webhook_secret:
            files = {"cert": "tls.crt", "key": "tls.key", "ca": "ca.crt"}
            given |= {f"webhook-{name}": f"{_CERTIFICATES}/{file}" for name, file in files.items()}
        return ["run", *(f"--{name}={value}" for name, value in given.items() if value)]

    def _variables(self) -> list[Json]:
        """What `wakeline status` and `doctor` need too, so they work through `kubectl exec`."""
        given = {
            "WAKELINE_INSTALLATION": self.installation,
            "WAKELINE_CONTROLLER": shlex.join(self.references),
            "WAKELINE_NAMESPACE": self.namespace,
            "WAKELINE_LEASE_LOCK_NAME": self.lease_lock_name,
            "XDG_STATE_HOME": _STATE,
        }
        variables: list[Json] = [
            {"name": name, "value": _literal(value)} for name, value in given.items() if value
        ]
        if self.replicas is None:
            return [*variables, {"name": "WAKELINE_NATS", "value": EMBEDDED}]
        return variables + [
            {"name": name, "valueFrom": {"secretKeyRef": {"name": self.installation, "key": name}}}
            for name in ("WAKELINE_NATS", "WAKELINE_STORE")
        ]


def _probe(path: str) -> Json:
    return {"httpGet": {"path": path, "port": "probes"}, "timeoutSeconds": 5}


def _literal(argument: str) -> str:
    """The kubelet would expand $(X)."""
    return argument.replace("$", "$$")
