from unittest.mock import Mock

import pytest

from wakeline import WorkerContext
from wakeline._internal.support.health import Health
from wakeline.controllers.vm import Hosts, hosts_file
from wakeline.errors import SetupError
from wakeline_drivers.fake.driver import FakeDriver


@pytest.mark.parametrize(
    ("start", "repeated", "count", "complaint"),
    [
        ("hosts: ", "[", 5000, "nest"),
        ("hosts: " + "[" * 200, "]", 200, "nested too deep"),
        ("hosts: ", "x", 100 * 10**6, "more than 1 MiB"),
        ("hosts: {a: {labels: {since: 2026-13-01}}}", "", 0, "quote it"),
    ],
    ids=["very deep", "deep", "long", "no date"],
)
def test_an_absurd_file_gets_one_line(tmp_path, start, repeated, count, complaint):
    (file := tmp_path / "hosts.yaml").write_text(start + repeated * count)
    with pytest.raises(SetupError, match=complaint):
        hosts_file.read(file)
    file.unlink()


@pytest.mark.parametrize(
    ("backups", "complaint"),
    [("{s3: {buckett: b}}", "backups.s3.buckett"), ("/backups", "backups: it must have keys")],
)
def test_a_mistyped_store_is_named(tmp_path, backups, complaint):
    (file := tmp_path / "hosts.yaml").write_text(f"hosts: {{a: {{}}}}\nbackups: {backups}")
    with pytest.raises(SetupError, match=complaint):
        hosts_file.read(file)


def test_the_file_is_parsed_again_only_when_it_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(hosts_file, "parse", parse := Mock(wraps=hosts_file.parse))
    (file := tmp_path / "hosts.yaml").write_text("hosts: {a: {cordoned: no }}")
    worker = WorkerContext(health := Health())
    hosts = Hosts({"a": FakeDriver.in_memory()}, worker=worker, file=file)

    def standing():
        [(_, entry, _)] = hosts.standings
        return entry.cordoned, bool(health.warnings), parse.call_count

    assert standing() == standing() == (False, False, 1)
    file.write_text("hosts: {a: {cordoned: yes}}")
    assert standing() == standing() == (True, False, 2)
    file.write_text("hosts: {")
    assert standing() == standing() == (True, True, 3)
    file.unlink()
    assert standing() == (True, True, 3)
    file.write_text("hosts: {a: {cordoned: yes}}")
    assert standing() == (True, False, 4)


def with_image(tmp_path, url, checksum):
    text = f"hosts: {{a: {{}}}}\nimages:\n  debian:\n    url: {url}\n    checksum: {checksum}\n"
    (file := tmp_path / "hosts.yaml").write_text(text)
    return hosts_file.read(file).catalogue["debian"]


@pytest.mark.parametrize(
    "typed", ["ab" * 32, "AB" * 32, "sha256:" + "ab" * 32, "SHA256:" + "aB" * 32]
)
def test_a_checksum_is_taken_as_it_is_pasted(tmp_path, typed):
    source = with_image(tmp_path, "https://example.com/a.qcow2", typed)
    assert source.checksum == "sha256:" + "ab" * 32


@pytest.mark.parametrize(
    ("url", "checksum", "complaint"),
    [
        ("https://me:hush@example.com/a.img", "", "write the 64 digits"),
        ("https://me:hush@example.com/a.img", "ab" * 16, "write the 64 digits"),
        ("https://me:hush@example.com/a.img", "sha512:" + "ab" * 32, "write the 64 digits"),
        ("https://me:hush@example.com/a.raw.xz", "ab" * 32, "a compressed image cannot boot"),
        ("https://me:a[hush]b@example.com/a.img", "ab" * 32, "percent-encode"),
        ("https://me:hush\uff03@example.com/a.img", "ab" * 32, "percent-encode"),
        ("file:///etc/hush", "ab" * 32, "write it like https://"),
    ],
)
def test_a_bad_image_is_named_without_its_url(tmp_path, url, checksum, complaint):
    with pytest.raises(SetupError, match=complaint) as caught:
        with_image(tmp_path, url, checksum)
    assert "hush" not in str(caught.value)
