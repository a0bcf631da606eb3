"""Chromium, which can reach nothing but loopback."""

import os
import shutil

from selenium import webdriver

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

    def texts(self, selector, property="textContent"):
        """In one step, since the page replaces elements as it goes."""
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e[arguments[1]])"
        return self.driver.execute_script(script, selector, property)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def choose(self, label):
        script = "[...document.querySelectorAll('button')].find((e) => e.title == arguments[0])"
        self.driver.execute_script(f"{script}.click()", label)
