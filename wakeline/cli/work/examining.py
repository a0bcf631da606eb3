"""`wakeline doctor`: whether processes with these options could work. It changes nothing."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict

import click

from wakeline._internal.support.terminal import as_json, echo
from wakeline.runtime.doctor.checks import Check


def run(examinations: Sequence[AsyncIterator[Check]], output: str) -> bool:
    """All at once, so that no server's silence delays another's check. Returns whether all pass."""

    async def collect(examination: AsyncIterator[Check]) -> list[Check]:
        return [check async for check in examination]

    async def examine() -> list[Check]:
        return [c for checks in await asyncio.gather(*map(collect, examinations)) for c in checks]

    checks = asyncio.run(examine())
    failures = sum(each.result == "fail" for each in checks)
    if output == "json":
        click.echo(as_json({"ok": not failures, "checks": [*map(asdict, checks)]}, indented=True))
        return not failures
    for check in checks:
        mark = check.result.upper() if check.result == "fail" else check.result
        echo(f"{mark:<5} {check.subject}: {check.finding}")
        if check.remedy:
            echo(f"      mend: {check.remedy}")
    click.echo(f"\n{failures} of {len(checks)} checks failed" if failures else "\nAll is well.")
    return not failures
