"""Whatever kubectl and psql connect with, we do. Each case first asks them."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import aclosing, closing
from urllib.parse import quote

import pytest
import sqlalchemy as sql
import uvloop
import yaml
from yarl import URL

from tests.support.servers import PgBouncer
from wakeline.errors import SetupError
from wakeline.kube import config
from wakeline.kube.cluster import Cluster
from wakeline.kube.proxies import proxy_for
from wakeline.localstack import binaries
from wakeline.localstack.servers import kubeconfig
from wakeline_store import addresses
from wakeline_store.database import Database

PLUGIN = """
import json, os
status = {"token": os.environ["T"] + os.environ["EMPTY"]}
print(json.dumps({"apiVersion": os.environ["V"], "kind": "ExecCredential", "status": status}))
"""
BAD_CERTIFICATE = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


@pytest.fixture
def document(plane):
    api = plane.api
    return yaml.safe_load(kubeconfig(api.url, api.keys.certificate, {"token": api.token}))


@pytest.fixture
def both_connect(tmp_path, monkeypatch):
    kubectl = binaries.fetched("kubectl")
    for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    async def both_connect(*files, **variables):
        paths = [tmp_path / f"config-{number}" for number in range(len(files))]
        for path, content in zip(paths, files, strict=True):
            path.write_bytes(
                content if isinstance(content, bytes) else yaml.safe_dump(content).encode()
            )
        variables |= {"KUBECONFIG": os.pathsep.join(map(str, paths))}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        command = [
            kubectl,
            f"--cache-dir={tmp_path}",
            "get",
            "ns/kube-system",
            "-ojsonpath={.metadata.uid}",
        ]
        uid = await asyncio.to_thread(subprocess.check_output, command, text=True)
        async with aclosing(Cluster(config.find(None))) as cluster:
            assert await cluster.identity() == uid

    return both_connect


SAVED = {
    "utf-16": lambda d: [yaml.safe_dump(d).encode("utf-16")],
    "bom-and-crlf": lambda d: [yaml.safe_dump(d).replace("\n", "\r\n").encode("utf-8-sig")],
    "json-with-tabs": lambda d: [json.dumps(d, indent="\t").encode()],
    "two-documents": lambda d: [yaml.safe_dump_all([d, {}]).encode()],
    "a-date-for-a-name": lambda d: [yaml.safe_dump(d).replace("wakeline", "2026-01-31").encode()],
    "after-a-comment-alone": lambda d: [b"# nothing yet\n", d],
    "after-nulls": lambda d: [b"clusters: null\nusers: null\ncurrent-context: ''\n", d],
}


@pytest.mark.parametrize("way", SAVED)
async def test_a_kubeconfig_as_it_is_saved(both_connect, document, way):
    await both_connect(*SAVED[way](document))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda pem: f"Émis par l'autorité\n{pem}".encode("latin-1"),
        lambda pem: f"# Zürich\n{pem}".replace("\n", "\r\n").encode("utf-8-sig"),
        lambda pem: (BAD_CERTIFICATE + pem).encode(),
    ],
    ids=["latin-1", "bom-and-crlf", "a-bad-neighbour"],
)
async def test_a_certificate_file_as_it_is_saved(both_connect, document, plane, tmp_path, wrap):
    (tmp_path / "ca.pem").write_bytes(wrap(plane.api.keys.certificate.read_text()))
    document["clusters"][0]["cluster"] = {
        "server": plane.api.url,
        "certificate-authority": "ca.pem",
    }
    await both_connect(document)


async def test_an_exec_plugin_with_nulls(both_connect, document, plane):
    version = "client.authentication.k8s.io/v1beta1"
    variables = {"V": version, "T": plane.api.token, "EMPTY": None}
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", PLUGIN]}
    plugin["env"] = [{"name": name, "value": value} for name, value in variables.items()]
    document["users"][0]["user"] = {"exec": plugin | {"installHint": None}, "token": None}
    await both_connect(document)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HTTPS_PROXY", "127.0.0.1:{}"),
        ("https_proxy", "http://user:p%40ss@127.0.0.1:{}"),
        ("HTTPS_PROXY", "socks5://127.0.0.1:{}"),
        ("proxy-url", "socks5://127.0.0.1:{}"),
    ],
)
async def test_a_proxy(both_connect, document, plane, tcp_proxy, name, value):
    """The server's name is the proxy's to resolve, and leads nowhere without it."""
    way = tcp_proxy(plane.api.port, tunnel="socks" if "socks" in value else "http")
    setting = {name: value.format(way.port)}
    cluster = document["clusters"][0]["cluster"]
    cluster |= {"server": "https://api.invalid", "tls-server-name": "localhost"}
    cluster |= setting if name == "proxy-url" else {}
    await both_connect(document, **({} if name == "proxy-url" else setting))


@pytest.mark.parametrize("loop_factory", [asyncio.new_event_loop, uvloop.new_event_loop])
def test_a_proxy_that_speaks_tls_itself(document, plane, tcp_proxy, tmp_path, loop_factory):
    way = tcp_proxy(plane.api.port, tunnel="http", keys=plane.api.keys)
    document["clusters"][0]["cluster"]["proxy-url"] = f"https://127.0.0.1:{way.port}"
    (file := tmp_path / "config").write_text(yaml.safe_dump(document))
    version = plane.kube.get("/api/v1/namespaces")["metadata"]["resourceVersion"]

    async def first_change():
        async with (
            aclosing(Cluster(config.find(str(file)))) as cluster,
            cluster.watch("v1/namespaces", "", "", version, 30) as changes,
        ):
            await cluster.create("v1/namespaces", "", {"metadata": {"generateName": "t"}})
            return await cluster.identity(), (await anext(changes))["type"]

    with asyncio.Runner(loop_factory=loop_factory) as runner:
        found = runner.run(first_change())
    assert found == (plane.kube.get("/api/v1/namespaces/kube-system")["metadata"]["uid"], "ADDED")
    assert len(way.connections) == 2


@pytest.mark.parametrize(
    ("server", "no_proxy", "is_direct"),
    [
        ("10.96.0.1", "example.com, 10.96.0.0/12", True),
        ("10.112.0.1", "10.96.0.0/12", False),
        ("[fd00::1]:6443", "fd00::/8", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
        ("10.0.0.1:6443", "10.0.0.1:443", False),
        ("api.example.com", "API.example.com:443", True),
        ("api.example.com", "*.example.com", True),
        ("example.com", ".example.com", False),
        ("api.example.com", "example.com", True),
        ("notexample.com", "example.com", False),
        ("api.example.com", "*", True),
        ("127.0.0.2", "", True),
        ("127.example.com", "127.0.0.0/8", False),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(server, no_proxy, is_direct):
    environment = {"HTTPS_PROXY": "proxy:3128", "NO_PROXY": no_proxy, "no_proxy": "never"}
    found = proxy_for(URL(f"https://{server}"), None, environment)
    assert found == (None if is_direct else URL("http://proxy:3128"))


POSTGRES_ADDRESSES = [
    "postgresql://wakeline:{password}@{encoded_folder}:{port}/postgres",
    "postgres:///postgres?host={folder}&port={port}&user=wakeline&password={password}",
    "postgresql://wakeline:{password}@127.0.0.1:1,127.0.0.1:{port}/postgres?connect_timeout=9",
    "host=127.0.0.1 port={port} user=wakeline password='{password}' dbname=postgres",
]


@pytest.mark.parametrize("form", POSTGRES_ADDRESSES)
async def test_a_postgres_address(postgres, form):
    folder = str(postgres.folder)
    given = {"folder": folder, "encoded_folder": quote(folder, safe="")}
    address = form.format(**given, port=postgres.port, password=postgres.password)
    subprocess.run([postgres.programs / "psql", "-Xqc", "", address], check=True)
    with closing(Database(address)) as database:
        assert await database.run(lambda connection: connection.scalar(sql.text("SELECT 1")))
        assert postgres.password not in str(database)


@pytest.mark.parametrize("password", ["pa/ss", "12/34", "100%", "a?b"])
def test_a_password_that_only_sqlalchemy_reads_is_still_read(password):
    parsed = addresses.parse(f"postgresql://me:{password}@db:5433/name")
    assert (parsed["password"], parsed["host"], str(parsed["port"])) == (password, "db", "5433")


@pytest.mark.parametrize(
    "address", ["hunter2", "postgresql://a:hunter2@x@db/", "mysql://a:hunter2@db"]
)
def test_any_other_address_is_refused_and_not_quoted(address):
    with pytest.raises(SetupError, match="--store takes") as raised:
        Database(address)
    assert "hunter2" not in str(raised.value)


def test_the_store_behind_a_pooler_in_transaction_mode(site, postgres, own):
    bouncer = own(lambda: PgBouncer(postgres))
    direct = postgres.new_database()
    pooled = direct.replace(f":{postgres.port}/", f":{bouncer.port}/")
    site.start("watch")
    workers = [site.start("reconcile", WAKELINE_STORE=pooled) for _ in range(2)]
    for number in range(10):
        site.vms.create(f"vm-{number}")
        site.vms.active(f"vm-{number}")
    for worker in workers:
        worker.says("holding 16 of 32")
    assert not any("store:" in worker.output for worker in workers)
