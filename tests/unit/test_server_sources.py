"""Fetching a server where neither conda-forge nor apt has it."""

import hashlib
import io
import platform
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from wakeline.errors import SetupError
from wakeline.localstack import binaries
from wakeline.localstack.sources import Apt, Release

SCRIPT = b"#!/bin/sh\n"


@pytest.fixture
def published(tmp_path, cleanup, monkeypatch):
    """Stands in for the makers' servers, on an Arm machine without apt."""
    (root := tmp_path / "site").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=root)
    server = cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cleanup.callback(server.shutdown)
    for name, value in {"XDG_CACHE_HOME": tmp_path, "PATH": tmp_path, "no_proxy": "*"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")

    def published(program, *, is_damaged=False):
        [real] = (each for each in binaries.SOURCES[program][1] if isinstance(each, Release))
        file, checksums = (each.rpartition("/")[2] for each in (real.file, real.checksums))
        name, content = file.format(arch="arm64"), SCRIPT
        if name.endswith(".tar.gz"):
            content = archive(f"{name.removesuffix('.tar.gz')}/{program}")
        (root / name).write_bytes(content + b" " * is_damaged)
        (root / checksums).write_text(f"{hashlib.sha256(content).hexdigest()}  {name}\n")
        address = f"http://127.0.0.1:{server.server_port}"
        return [Apt((program,), "sid"), Release(f"{address}/{file}", f"{address}/{checksums}")]

    return published


def archive(path):
    (member := tarfile.TarInfo(path)).mode = 0o755
    member.size = len(SCRIPT)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        tar.addfile(member, io.BytesIO(SCRIPT))
    return packed.getvalue()


@pytest.mark.parametrize("program", binaries.SOURCES)
def test_each_server_has_a_release_for_arm(published, program):
    assert binaries.cached(program, "home", published(program)).read_bytes() == SCRIPT


def test_a_damaged_download_is_refused_with_each_sources_cause(published):
    with pytest.raises(SetupError, match=r"(?s)put it on PATH.*Debian sid.*published checksum"):
        binaries.cached("etcd", "home", published("etcd", is_damaged=True))


def test_macos_is_sent_to_compose(published, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    with pytest.raises(SetupError, match="on macOS, run `docker compose up"):
        binaries.fetched("etcd")
