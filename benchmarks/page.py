"""The web page in Chromium, over a running installation with 20,000 VMs."""

import argparse
import asyncio
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack

from benchmarks.observer import observing
from benchmarks.rig import Results, cpu_seconds, fresh_site, peak_mib
from tests.support.browser import Browser
from tests.support.page import Page
from tests.support.site import Site
from tests.support.waiting import until

_WATCHED_FOR = 30


def seconds_until(condition: Callable[[], object]) -> float:
    started = time.monotonic()
    until(condition, within=600)
    return time.monotonic() - started


async def populate(site: Site, working: int, failing: int) -> None:
    async with observing(site) as observer:
        await observer.create_many(working)
        for number in range(failing):
            site.vms.create(f"bad-{number}", image=f"image-{number % 4}:missing")
        site.start("run")
        await observer.until_active(working)
    until(lambda: site.status()["stuckCounts"].get("failing") == failing, within=600)


def measure(site: Site, total: int, failing: int, results: Results) -> None:
    def is_listed(*names: str) -> bool:
        return browser.texts("#objects tbody a") == [f"{site.name}/{each}" for each in names]

    with ExitStack() as cleanup:
        page = Page(site.folder, [], site.command_environment)
        browser = Browser(site.folder / f"profile-{time.monotonic()}")
        for each in (page, browser):
            cleanup.callback(each.kill)
        browser.start()
        page.start()
        figures = {}
        browser.open(page.link)
        figures["s from its start until it lists every object and every failure"] = seconds_until(
            lambda: (
                browser.text("#objects h2 small") == f"{total:,}"
                and browser.text("#stuck h2 small") == f"{failing:,} failing"
            )
        )

        before = cpu_seconds(page.pid)
        time.sleep(_WATCHED_FOR)
        used = cpu_seconds(page.pid) - before
        figures["percent of a core in its server, with one tab open"] = 100 * used / _WATCHED_FOR

        browser.press("/", f"vm/{site.name}/bad-{failing - 1}")
        figures["s from typing a name to its row"] = seconds_until(
            lambda: is_listed(f"bad-{failing - 1}")
        )
        browser.click("#objects tbody a")
        figures["s from choosing it to its timeline"] = seconds_until(
            lambda: "cannot pull" in browser.text("#timeline")
        )
        browser.click("h1 a")
        until(lambda: browser.texts("#objects .pager a"))
        browser.click("#objects .pager a", "Next")
        figures["s to the next page"] = seconds_until(
            lambda: "201 to" in browser.text("#objects .pager")
        )
        figures["MiB in its server"] = peak_mib(page.pid)

        until(lambda: not browser.text("#stale"))
        page.send(signal.SIGSTOP)
        figures["s from a SIGSTOP of its server to the stale banner"] = seconds_until(
            lambda: browser.text("#stale")
        )
        results.add(f"{total:,} VMs, {failing:,} failing", figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vms", type=int, default=20_000)
    parser.add_argument("--failing", type=int, default=4000)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    results = Results()
    with fresh_site() as site:
        asyncio.run(populate(site, given.vms - given.failing, given.failing))
        for _ in range(given.rounds):
            measure(site, given.vms, given.failing, results)
    print(results.table("the page"))


if __name__ == "__main__":
    main()
