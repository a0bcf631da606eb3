"""The `kcp` program on PATH, on loopback, and the workspaces in it."""

import secrets
import shutil
from contextlib import suppress
from types import SimpleNamespace

import requests

from tests.support.kube import Kube
from tests.support.waiting import until
from wakeline.errors import SetupError
from wakeline.localstack import certificates
from wakeline.localstack.child import Child
from wakeline.localstack.ports import free_port
from wakeline.localstack.servers import kubeconfig

GROUPS = {"admin": "system:kcp:admin", "consumer": "wakeline-consumers", "stranger": "nobody"}
WORKSPACES = "/apis/tenancy.kcp.io/v1alpha1/workspaces"


class Kcp(Child):
    def __init__(self, folder):
        if not (program := shutil.which("kcp")):
            raise SetupError("kcp is not on PATH")
        self._folder, port = folder, free_port()
        self._url, self._keys = f"https://127.0.0.1:{port}", certificates.ensure(folder, "kcp")
        self._tokens = {user: secrets.token_hex(24) for user in GROUPS}
        lines = (f"{self._tokens[user]},{user},{user},{group}\n" for user, group in GROUPS.items())
        (folder / "tokens.csv").write_text("".join(lines))
        flags = {
            "root-directory": folder / "root",
            "bind-address": "127.0.0.1",
            "secure-port": port,
            "shard-base-url": self._url,
            "shard-external-url": self._url,
            "tls-cert-file": self._keys.certificate,
            "tls-private-key-file": self._keys.key,
            "token-auth-file": folder / "tokens.csv",
            "embedded-etcd-client-port": free_port(),
            "embedded-etcd-peer-port": free_port(),
        }
        command = [program, "start", *(f"--{name}={value}" for name, value in flags.items())]
        self.root = self.client("root")
        environment = {"HOME": str(folder)}
        super().__init__(
            "kcp", command, folder / "log", environment=environment, is_ready=self._ready
        )

    def client(self, path, user="admin"):
        url, token = f"{self._url}/clusters/{path}", self._tokens[user]
        file = self._folder / f"{user}-in-{path.replace(':', '-')}"
        file.write_text(kubeconfig(url, self._keys.certificate, {"token": token}))
        return Kube(SimpleNamespace(url=url, token=token, keys=self._keys, kubeconfig=file))

    def new_workspace(self, name):
        """The id of its logical cluster."""
        head = {"apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace"}
        self.root.create(WORKSPACES, head | {"metadata": {"name": name}})
        path = f"{WORKSPACES}/{name}"
        until(lambda: self.root.get(path).get("status", {}).get("phase") == "Ready")
        until(lambda: self.client(f"root:{name}").get("/api/v1/namespaces/default"))
        return self.root.get(path)["spec"]["cluster"]

    def _ready(self):
        with suppress(requests.RequestException), requests.Session() as session:
            session.trust_env = False
            return session.get(f"{self._url}/readyz", verify=self._keys.certificate, timeout=5).ok
        return False
