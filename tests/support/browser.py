"""Chromium, which can reach nothing but loopback."""

import os
import shutil
from contextlib import suppress

from selenium import webdriver
from selenium.common import StaleElementReferenceException

from tests.support.waiting import until
from wakeline.errors import SetupError

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server --disable-dev-shm-usage"
)


class Browser:
    def __init__(self, folder):
        programs = shutil.which("chromium"), shutil.which("chromedriver")
        if not all(programs):
            raise SetupError("chromium and chromedriver are not both on PATH")
        self._options, self._service = (
            webdriver.ChromeOptions(),
            webdriver.ChromeService(programs[1]),
        )
        self._options.binary_location = programs[0]
        self._options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.downloads = folder / "downloads"
        preferences = {"download.default_directory": str(self.downloads)}
        self._options.add_experimental_option("prefs", preferences)
        flags = [*_FLAGS.split(), f"--user-data-dir={folder}", "--window-size=1360,800"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
            self._options.add_argument(flag)
        self.driver = None

    def start(self):
        self.driver = webdriver.Chrome(self._options, self._service)

    def kill(self):
        if self.driver:
            self.driver.quit()

    def start_afresh(self):
        """One new tab, which has no history, size or blocked address of the last test's."""
        earlier = self.driver.window_handles
        self.driver.switch_to.new_window("tab")
        new = self.driver.current_window_handle
        for handle in earlier:
            self.driver.switch_to.window(handle)
            self.driver.close()
        self.driver.switch_to.window(new)
        shutil.rmtree(self.downloads, ignore_errors=True)

    def open(self, address):
        self.driver.get(address)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector, property="innerText"):
        """Of the elements that are shown. In one step, since the page changes as it goes."""
        script = """
            const [selector, property] = arguments;
            const all = [...document.querySelectorAll(selector)];
            return all.filter((e) => e.checkVisibility()).map((e) => e[property]);
        """
        return self.run(script, selector, property)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def shows(self, selector, *words):
        """Wait until all the words are there."""
        try:
            until(lambda: all(word in self.text(selector) for word in words))
        except AssertionError:
            raise AssertionError(f"{selector} lacks {words}:\n{self.text('body')}") from None

    def click(self, selector, text=None):
        """With the mouse, so it fails if something else is in the way."""
        script = """
            const [selector, text] = arguments;
            const all = [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
            const found = all.find((e) => text === null || e.textContent === text);
            found?.scrollIntoView({ block: "center" });
            return found;
        """

        def clicked():
            with suppress(StaleElementReferenceException):
                return (found := self.run(script, selector, text)) and not found.click()

        until(clicked)

    def choose(self, label):
        self.click("#objects a", label)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def resize(self, width, height):
        """A window has a least width, which a phone's screen is below."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def is_in_view(self, selector):
        """Whether the middle of the element is what a reader sees at that point."""
        script = """
            const element = document.querySelector(arguments[0]);
            if (!element?.checkVisibility()) return false;
            const box = element.getClientRects()[0];
            const seen = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            return element.contains(seen);
        """
        return self.run(script, selector)

    def style(self, selector, name):
        script = "return getComputedStyle(document.querySelector(arguments[0]))[arguments[1]]"
        return self.run(script, selector, name)

    @property
    def focused(self):
        return self.run("const e = document.activeElement; return e.id || e.textContent")

    @property
    def errors(self):
        """Of the page's own code, and its content security policy."""
        return [each for each in self.driver.get_log("browser") if each["source"] != "network"]
