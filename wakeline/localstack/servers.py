"""etcd, kube-apiserver and NATS. Each binds loopback, requires credentials, and keeps a folder."""

import base64
import http.client
import secrets
import socket
import ssl
from collections.abc import Sequence
from pathlib import Path
from shutil import disk_usage

import orjson
import yaml

from wakeline._internal.objects.documents import Json
from wakeline.localstack import binaries, certificates
from wakeline.localstack.child import Child
from wakeline.localstack.ports import free_port
from wakeline.localstack.private_files import write_private


class Etcd(Child):
    def __init__(self, folder: Path) -> None:
        self.data = _made(folder) / "data"
        self.port = _port(folder, "client")
        self.url, peer = f"https://127.0.0.1:{self.port}", _port(folder, "peer")
        self.keys = certificate, key = certificates.ensure(folder, "etcd")
        command = [binaries.locate("etcd"), f"--data-dir={self.data}", "--logger=zap"]
        command += [f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"]
        command += [f"--listen-peer-urls=https://127.0.0.1:{peer}"]
        for side in ("--", "--peer-"):
            command += [f"{side}cert-file={certificate}", f"{side}key-file={key}"]
            command += [f"{side}trusted-ca-file={certificate}", f"{side}client-cert-auth"]
        super().__init__(
            "etcd",
            command,
            folder / "log",
            # None of ours: etcd reads any ETCD_* variable as a flag. Before 3.5, Arm needs this.
            environment={"ETCD_UNSUPPORTED_ARCH": "arm64"},
            is_ready=lambda: accepts(self.port),
        )


class ApiServer(Child):
    def __init__(self, folder: Path, etcd: Etcd, flags: Sequence[str] = ()) -> None:
        self.port, self.token = _port(_made(folder), "secure"), _secret(folder)
        self.url = f"https://127.0.0.1:{self.port}"
        self.keys = certificates.ensure(folder, "apiserver")
        signing = certificates.ensure(folder, "service-accounts").key
        tokens = write_private(folder / "tokens.csv", f"{self.token},admin,admin,system:masters\n")
        config = kubeconfig(self.url, self.keys.certificate, {"token": self.token})
        self.kubeconfig = write_private(folder / "kubeconfig", config)
        command = [
            binaries.locate("kube-apiserver"),
            *(f"--etcd-servers={etcd.url}", f"--etcd-cafile={etcd.keys.certificate}"),
            *(f"--etcd-certfile={etcd.keys.certificate}", f"--etcd-keyfile={etcd.keys.key}"),
            *(
                f"--tls-cert-file={self.keys.certificate}",
                f"--tls-private-key-file={self.keys.key}",
            ),
            *(f"--secure-port={self.port}", "--bind-address=127.0.0.1"),
            *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *("--authorization-mode=RBAC", "--anonymous-auth=false", f"--token-auth-file={tokens}"),
            f"--service-account-key-file={signing}",
            f"--service-account-signing-key-file={signing}",
            "--service-account-issuer=https://localhost",
            # It dials a webhook's Service, and this range is for documentation: nobody routes it.
            "--service-cluster-ip-range=192.0.2.0/24",
            "--enable-aggregator-routing",  # The same, for a folder with Services of another range.
            "--disable-admission-plugins=ServiceAccount",
            "--shutdown-watch-termination-grace-period=1s",
            *flags,
        ]
        super().__init__("kube-apiserver", command, folder / "log", is_ready=self._is_serving)

    def _is_serving(self) -> bool:
        context = ssl.create_default_context(cafile=self.keys.certificate)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=context, timeout=2)
        try:
            for path in ("/readyz", "/api/v1/namespaces/default"):
                connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
                with connection.getresponse() as response:
                    if not response.read() or response.status != 200:
                        return False
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()
        return True


class ControllerManager(Child):
    """Without it, deleted namespaces and owners' children never go."""

    def __init__(
        self,
        folder: Path,
        api: ApiServer,
        controllers: Sequence[str] = ("namespace", "garbagecollector"),
    ) -> None:
        command = [binaries.locate("kube-controller-manager"), f"--kubeconfig={api.kubeconfig}"]
        command += [f"--controllers={','.join(controllers)}", "--secure-port=0"]
        command += ["--leader-elect=false"]
        super().__init__("kube-controller-manager", command, _made(folder) / "log")


class Nats(Child):
    def __init__(
        self, folder: Path, settings: Json | None = None, program: Path | None = None
    ) -> None:
        self.data = _made(folder) / "data"
        self.port, self.password = _port(folder, "client"), _secret(folder)
        self.url = f"nats://wakeline:{self.password}@127.0.0.1:{self.port}"
        config = {
            "listen": f"127.0.0.1:{self.port}",
            "authorization": {"user": "wakeline", "password": self.password},
            # NATS would go by what is free now, and then not load streams that have used some up.
            "jetstream": {"store_dir": str(self.data), "max_file_store": disk_usage(folder).total},
            "max_payload": 4 * 2**20,  # Room for any object, so that none must be read again.
        } | (settings or {})
        file = write_private(
            folder / "nats.conf", orjson.dumps(config, option=orjson.OPT_INDENT_2).decode()
        )
        command = [program or binaries.locate("nats-server"), "--config", file]
        super().__init__("nats", command, folder / "log", is_ready=lambda: accepts(self.port))


def kubeconfig(server: str, authority: Path, user: Json, **cluster: str) -> str:
    trust = {"certificate-authority-data": base64.b64encode(authority.read_bytes()).decode()}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "wakeline", "cluster": {"server": server, **trust, **cluster}}],
        "users": [{"name": "wakeline", "user": user}],
        "contexts": [{"name": "wakeline", "context": {"cluster": "wakeline", "user": "wakeline"}}],
        "current-context": "wakeline",
    }
    return yaml.safe_dump(config)


def page_access(folder: Path, chosen_port: int) -> tuple[int, str]:
    """The page's port and token: those of the last start, so that an open tab recovers."""
    return chosen_port or _port(_made(folder), "http"), _secret(_made(folder))


def _made(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _port(folder: Path, name: str) -> int:
    """The same as last time if it is free, so that a kubeconfig stays good."""
    file = folder / f"{name}-port"
    port = free_port(int(file.read_text()) if file.exists() else None)
    write_private(file, str(port))
    return port


def _secret(folder: Path) -> str:
    if not (file := folder / "secret").exists():
        write_private(file, secrets.token_hex(24))
    return file.read_text()


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
