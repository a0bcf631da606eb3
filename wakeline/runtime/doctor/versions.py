"""The servers' versions that Wakeline needs, and those that it is tested on. No I/O."""

import re
from typing import NamedTuple

from wakeline.runtime.doctor.checks import Check, failed, ok


class Support(NamedTuple):
    needed: str
    oldest_tested: str
    newest_tested: str


SUPPORT = {
    "Kubernetes": Support("1.22", "1.34", "1.34"),
    "NATS": Support("2.9.10", "2.9", "2.15"),
    "Postgres": Support("10", "15", "15"),
    "Docker": Support("20.10", "20.10", "28"),
    "Podman": Support("5", "5.8", "5.8"),
}
"""docs/reference/versions.md has the same table."""


def check(server: str, version: str, subject: str | None = None) -> Check:
    subject, found, support = subject or f"{server} version", _numbers(version), SUPPORT[server]
    if found and found < _numbers(support.needed):
        remedy = f"# upgrade {server} to {support.newest_tested}"
        return failed(subject, f"{server} {version} is older than {support.needed}", remedy)
    oldest, newest = _numbers(support.oldest_tested), _numbers(support.newest_tested)
    if oldest <= found and found[: len(newest)] <= newest:
        return ok(subject, f"{server} {version} is supported")
    tested = " to ".join(dict.fromkeys([support.oldest_tested, support.newest_tested]))
    return Check("note", subject, f"{server} {version} should work, but only {tested} is tested")


def _numbers(version: str) -> tuple[int, ...]:
    """Of `v1.34.3-eks-1`, say."""
    found = re.search(r"\d+(\.\d+)*", version)
    return tuple(map(int, found[0].split("."))) if found else ()
