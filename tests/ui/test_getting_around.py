"""Addresses, the keyboard and small windows, in Chromium, on exported logs."""

import signal

import pytest
from selenium.webdriver import Keys

from tests.support.waiting import until
from tests.ui.conftest import INCIDENT
from wakeline.events import gaps
from wakeline.replay import files, timeline

LONG = "payments-gateway-eu-west-canary-with-a-very-long-generated-name-abcde-"


def event(name, time, cpu=1, phase="Active", cluster="default"):
    names = {"name": name, "namespace": "shop", "uid": f"uid-{name}"}
    status = {"phase": phase, "host": "a", "server": {"usage": {"cpu": 12.5, "memory": 40}}}
    return names | {
        "record": "event",
        "type": "update",
        "time": 1_800_000_000 + time,
        "cluster": cluster,
        "group": "cloudnative.tw",
        "kind": "VirtualMachine",
        "resourceVersion": str(time),
        "object": {"metadata": names, "spec": {"resource": {"cpu": cpu}}, "status": status},
    }


@pytest.fixture
def opened(tmp_path, page, browser):
    def opened(events):
        (file := tmp_path / "log.jsonl").write_bytes(files.as_json_lines(events))
        served = page("--file", file)
        browser.open(served.link)
        return served

    return opened


def test_every_view_has_an_address_without_the_token(opened, browser):
    cluster = "arn:aws:eks:eu-west-1:1:cluster/shop & co"
    events = [event("web", n, cpu=n, cluster=cluster) for n in (1, 2)]
    served = opened([*events, event("db", 3), event("web-2", 4)])
    driver = browser.driver

    def has_the_whole_view():
        browser.shows("#moment", "cpu: 1")
        until(lambda: browser.texts("#objects .marked a") == [f"{cluster}:shop/web"])
        assert len(browser.texts("#objects tbody a")) == 2
        assert browser.texts("#search", "value") == ["web"]
        assert browser.style("#objects .marked", "backgroundColor") != "rgba(0, 0, 0, 0)"

    browser.press("/", "web")
    browser.choose(f"{cluster}:shop/web")
    browser.click("#timeline .time")
    has_the_whole_view()
    address = driver.current_url
    assert not any(served.token in x for x in [address, *browser.texts("a", "href")])
    driver.refresh()
    has_the_whole_view()

    driver.back()
    until(lambda: not browser.text("#moment") and "cpu: 1 -> 2" in browser.text("#timeline"))
    driver.back()
    until(lambda: not browser.text("#chosen"))
    driver.back()
    until(lambda: len(browser.texts("#objects tbody a")) == 3)
    assert driver.current_url == served.address and browser.texts("#search", "value") == [""]

    driver.switch_to.new_window("tab")
    browser.open(address)
    has_the_whole_view()

    browser.run("localStorage.clear()")  # As in a colleague's browser.
    driver.refresh()
    browser.shows("#problems", "with its token")
    assert browser.texts("#objects a") == []
    browser.click("#login input")
    browser.press(served.link, Keys.ENTER)
    has_the_whole_view()
    assert driver.current_url == address


def test_an_export_says_that_it_is_one_and_from_when(page, browser):
    records = [record for _, record in files.read(INCIDENT)]
    first, last = (timeline.clock(pick(x["time"] for x in records))[:19] for pick in (min, max))
    browser.open(page("--file", INCIDENT).link)
    browser.shows("#source", f"Export, not live: incident-1.jsonl, {first} to {last} UTC")
    browser.click("#objects tbody a")
    browser.shows("#timeline", "Hosts.remove")
    browser.shows("#stuck", "Stuck none")
    assert browser.text("#problems, #stale, #workers") == ""


@pytest.mark.parametrize("width", [360, 800, 1100])
def test_a_narrow_window_and_long_names_hide_nothing(opened, browser, width):
    browser.resize(width, 640)
    names = [f"{LONG}{number}" for number in range(30)]
    changes = [event(names[0], 100 + number, cpu=number) for number in range(2, 30)]
    opened([*(event(name, number) for number, name in enumerate(names)), *changes])

    def overflowing():
        script = """
            return [...document.querySelectorAll("html, body *")]
                .filter((e) => e.clientWidth && e.scrollWidth > e.clientWidth + 1)
                .map((e) => e.id || e.className || e.tagName);
        """
        return browser.run(script)

    browser.shows("#objects", names[-1], "12.5%", "40.0%")
    assert overflowing() == []
    browser.choose(f"shop/{names[0]}")
    until(lambda: browser.is_in_view("#timeline li:last-child .time"))
    assert names[0] in browser.text("#chosen-name") and overflowing() == []
    assert browser.is_in_view("#download")
    browser.click("#close")
    until(lambda: browser.is_in_view("#objects a:focus"))
    assert browser.focused == f"shop/{names[0]}"


def test_the_keyboard_alone_leads_from_the_filter_to_a_download(opened, browser):
    def tab_to(wanted):
        for _ in range(20):
            browser.press(Keys.TAB)
            if browser.focused == wanted:
                return
        raise AssertionError(f"Tab does not reach {wanted}")

    opened([event("db", 0), *(event("web", number, cpu=number) for number in range(1, 40))])
    browser.press("/", "vm/shop/web")
    until(lambda: browser.texts("#objects tbody a") == ["shop/web"])
    tab_to("shop/web")
    browser.press(Keys.ENTER)
    browser.shows("#timeline", "cpu: 38 -> 39")
    assert browser.focused == "chosen-name"

    tab_to("download")
    browser.press(Keys.ENTER)
    until((browser.downloads / "virtualmachine-shop-web.jsonl").exists)
    tab_to("timeline")
    browser.press(Keys.HOME)
    until(lambda: browser.is_in_view("#timeline .time"))
    tab_to(second := browser.texts("#timeline .time")[1])
    browser.press(Keys.ENTER)
    browser.shows("#moment", "cpu: 2")
    until(lambda: browser.texts("#timeline .marked .time") == [second])
    assert browser.focused == second, "a refresh must leave the focus where it is"
    assert browser.style(":focus", "outlineStyle") == "solid"

    browser.press(Keys.ESCAPE)
    until(lambda: not browser.text("#chosen"))
    assert browser.focused == "shop/web"


def test_any_of_20_000_objects_and_any_old_entry_can_be_reached(opened, browser):
    fleet = [
        event(f"web-{n:05}", n, phase="Active" if n < 19_990 else "Failed") for n in range(20_000)
    ]
    served = opened([*fleet, *(event("web-00000", 20_000 + n, cpu=n) for n in range(2, 300))])
    browser.shows("#objects", "20,000", "1 to 200 of 20000")
    assert browser.texts("#objects .bad") == ["Failed"] * 10
    assert len(browser.texts("#objects tbody tr")) == 200
    browser.open(f"{served.address}?offset=99999")
    browser.shows("#objects", "19801 to 20000", "web-19989")

    browser.press("/", "v")
    browser.shows("#objects", "1 to 200 of 20000")
    assert browser.focused == "search", "going back to the first page must not end the typing"
    browser.press("m/web-00000")
    browser.choose("shop/web-00000")
    browser.click("#timeline a", "Show more")
    browser.shows("#timeline", "cpu: 1 -> 2\n")


def test_a_part_that_cannot_be_refreshed_is_dimmed_by_itself(opened, browser):
    def block(*patterns):
        browser.driver.execute_cdp_cmd("Network.enable", {})
        browser.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": patterns})

    opened([event("web", 0)])
    browser.shows("#objects", "shop/web")
    block("*/api/objects*")
    until(lambda: browser.style("#objects", "filter") == "grayscale(1)")
    assert browser.style("#activity", "filter") == "none"
    block()
    until(lambda: browser.style("#objects", "filter") == "none")


def test_a_link_as_the_commands_would_name_it_shows_its_row_and_downloads(opened, browser):
    served = opened([event(f"web-{n:03}", n) for n in range(450)])
    for name in ("vm/shop/web-390", "VirtualMachine/web-390"):
        browser.open(f"{served.address}?object={name}")
        until(lambda: browser.is_in_view("#objects tr.marked a"))
        assert browser.texts("#objects tr.marked a") == ["shop/web-390"]
        browser.shows("#timeline", "uid-web-390")
    browser.click("#download")
    [file] = until(lambda: [*browser.downloads.glob("*.jsonl")])
    assert [record["name"] for _, record in files.read(file)] == ["web-390"]

    browser.open(f"{served.address}?object=vm/shop/nothing")
    browser.click("#download")
    browser.shows("#problems", "not downloaded: the log has nothing on this object")


def test_the_filter_takes_enter_and_escape_and_the_pager_is_near(opened, browser):
    opened([event(f"web-{n:03}", n) for n in range(250)])
    browser.shows("#objects", "Next")
    browser.press("/", Keys.TAB)
    assert browser.focused == "Next"
    browser.press("/", "web-249", Keys.ENTER)
    browser.shows("#chosen-name", "shop/web-249")
    browser.press("/", Keys.ESCAPE)
    until(lambda: not browser.text("#chosen"))
    assert browser.texts("#search", "value") == ["web-249"]

    browser.resize(390, 800)
    browser.choose("shop/web-249")
    browser.shows("#close", "Close")
    assert (
        min(browser.texts("#close", "offsetWidth") + browser.texts("#close", "offsetHeight")) >= 44
    )


def test_a_server_that_is_away_costs_no_filter_and_leaves_no_banner(opened, browser):
    served = opened([event("web", 1), event("db", 2)])
    browser.shows("#objects", "shop/web")
    served.send(signal.SIGSTOP)
    browser.press("/", "we")
    browser.choose("shop/web")
    served.send(signal.SIGCONT)
    browser.shows("#timeline", "uid-web")
    assert browser.texts("#search", "value") == ["we"]

    browser.driver.execute_cdp_cmd("Network.enable", {})
    browser.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/api/*"]})
    browser.click("#download")
    browser.shows("#problems", "not downloaded")
    until(lambda: len(browser.texts("#problems li")) == 2)
    browser.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": []})
    until(lambda: not browser.text("#problems"))

    browser.run("localStorage.setItem('token', 'another')")
    browser.shows("#problems", "that token is wrong")


def test_a_deleted_objects_timeline_has_no_later_gap(opened, browser):
    lost = [gaps.gap(1_800_000_000 + n, f"worker {n} has died") for n in (2, 4)]
    opened([event("web", 1), lost[0], event("web", 3) | {"type": "delete"}, lost[1]])
    browser.choose("shop/web")
    browser.shows("#timeline", "worker 2 has died", "deleted")
    assert "worker 4" not in browser.text("#timeline")
