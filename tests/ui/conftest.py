from pathlib import Path

import pytest

from tests.cli.conftest import up  # noqa: F401
from tests.conftest import running
from tests.support.browser import Browser
from tests.support.page import Page
from tests.support.site import bare_environment

INCIDENT = Path(__file__).parents[1] / "fixtures/incident-1.jsonl"


@pytest.fixture
def page(tmp_path, cleanup):
    def page(*words, of=None):
        environment = of.command_environment if of else bare_environment(tmp_path)
        started = Page(tmp_path, words, environment, is_forked=True)
        cleanup.callback(check_log, started)
        cleanup.callback(started.kill)
        started.start()
        return started

    return page


def check_log(page):
    assert "Traceback" not in page.log.read_text(), page.log.read_text()


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    with running(lambda: Browser(tmp_path_factory.mktemp("profile"))) as started:
        yield started


@pytest.fixture
def browser(chromium):
    yield chromium
    errors = chromium.errors
    chromium.start_afresh()
    assert errors == []


@pytest.fixture
def live(site, page, browser):
    """The browser has the page of `site` open."""
    started = page(of=site)
    browser.open(started.link)
    return started


def status_of(browser, name):
    """The mood and the text of an object's row."""
    selector = f'#objects tr[data-key$="/{name}"] .status'
    moods = browser.texts(selector, "className")
    return moods and moods[0].removeprefix("status "), browser.text(selector)
