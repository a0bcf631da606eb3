from pathlib import Path

import pytest

from wakeline.runtime.doctor import versions


@pytest.mark.parametrize(
    ("server", "version", "result"),
    [
        ("NATS", "2.9.9", "fail"),
        ("NATS", "2.9.10", "ok"),
        ("NATS", "2.15.7", "ok"),
        ("NATS", "2.16.0", "note"),
        ("Kubernetes", "v1.21.14", "fail"),
        ("Kubernetes", "v1.30.2-eks-1", "note"),
        ("Docker", "19.03.15", "fail"),
        ("Docker", "28.5.2+dfsg4", "ok"),
        ("Docker", "dev", "note"),
    ],
)
def test_a_version_is_too_old_tested_or_neither(server, version, result):
    assert versions.check(server, version).result == result


def test_the_manual_states_the_same_versions():
    manual = (Path(__file__).parents[2] / "docs/reference/versions.md").read_text()
    for server, support in versions.SUPPORT.items():
        [row] = (line for line in manual.splitlines() if line.startswith(f"| {server} |"))
        assert all(version in row for version in support)
