"""The two one-off jobs of docker-compose.yml. Both may run again."""

import asyncio
import os
import secrets
import shutil
import sys
from contextlib import aclosing
from pathlib import Path

import orjson

from wakeline._internal.objects.documents import Json
from wakeline.kube import config
from wakeline.kube.cluster import Cluster
from wakeline.localstack import certificates
from wakeline.localstack.private_files import write_private
from wakeline.localstack.servers import kubeconfig
from wakeline.runtime import definitions, installing, loading
from wakeline.runtime.options import ClusterOptions

SECRETS = Path("/secrets")
WAKELINE_USER = 65532
API_SERVER = "https://apiserver:6443"


def secret(service: str, name: str) -> str:
    if not (file := SECRETS / service / name).exists():
        write_private(file, secrets.token_hex(24))
    return file.read_text()


def credentials(port: str) -> None:
    """Each service gets a volume with the secrets that it needs, and no others."""
    for file in certificates.ensure(SECRETS / "etcd", "etcd", ["etcd"]):
        shutil.copy(file, SECRETS / "apiserver")
    certificates.ensure(SECRETS / "apiserver", "service-accounts")
    authority = certificates.ensure(SECRETS / "apiserver", "apiserver", ["apiserver"]).certificate
    tokens = {each: secret(each, "token") for each in ("admin", "watcher", "reconciler")}
    users = [f"{tokens['admin']},admin,admin,system:masters"]
    for role in ("watcher", "reconciler"):
        users.append(f"{tokens[role]},system:serviceaccount:default:wakeline-{role},{role}")
    write_private(SECRETS / "apiserver/tokens.csv", "\n".join(users))

    nats, postgres = secret("nats", "password"), secret("postgres", "password")
    (SECRETS / "postgres/password").chmod(0o644)  # Its image reads it again as another user.
    settings = {"authorization": {"user": "wakeline", "password": nats}, "http": "127.0.0.1:8222"}
    settings |= {"jetstream": {"store_dir": "/data"}, "max_payload": 4 * 2**20}
    write_private(SECRETS / "nats/nats.conf", orjson.dumps(settings).decode())

    shared = f"export KUBECONFIG=/secrets/kubeconfig WAKELINE_NATS=nats://wakeline:{nats}@nats:4222"
    store = f"WAKELINE_STORE=postgresql://wakeline:{postgres}@postgres/wakeline"
    write_private(SECRETS / "watcher/env", shared)
    write_private(SECRETS / "reconciler/env", f"{shared} {store}")
    for service, token in tokens.items():
        access = kubeconfig(API_SERVER, authority, {"token": token})
        write_private(SECRETS / service / "kubeconfig", access)
        for file in (SECRETS / service).iterdir():
            os.chown(file, WAKELINE_USER, WAKELINE_USER)

    access = kubeconfig(f"https://127.0.0.1:{port}", authority, {"token": tokens["admin"]})
    checkout = Path(__file__).stat()
    for path in (Path("/host"), write_private(Path("/host/kubeconfig"), access)):
        os.chown(path, checkout.st_uid, checkout.st_gid)


def install() -> None:
    controllers, admin = loading.load(["vm"]), str(SECRETS / "kubeconfig")
    installing.install(ClusterOptions(kubeconfig=admin), controllers)
    roles = definitions.rbac(controllers, installation="wakeline", namespace="", home="default")
    asyncio.run(apply(admin, roles))


async def apply(admin: str, roles: list[Json]) -> None:
    async with aclosing(Cluster(config.find(admin))) as cluster:
        for role in roles:
            resource, names = f"{role['apiVersion']}/{role['kind'].lower()}s", role["metadata"]
            await cluster.apply(
                resource, names.get("namespace", ""), names["name"], role, "compose"
            )


if sys.argv[1] == "credentials":
    credentials(sys.argv[2])
else:
    install()
