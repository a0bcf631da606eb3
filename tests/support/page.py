"""`wakeline ui`, in a process of its own."""

import re

import requests

from tests.support import forking
from tests.support.site import WAKELINE
from wakeline.localstack.child import Child


class Page(Child):
    def __init__(self, folder, words, environment, *, is_forked=False):
        """Forking spares it its imports."""
        self._words, self._is_forked = ["ui", *words], is_forked
        (log := folder / "ui.log").write_text("")
        super().__init__(
            "ui",
            [*WAKELINE, *self._words],
            log,
            environment=environment,
            is_ready=lambda: "Ctrl-C" in log.read_text(),
        )

    def launch(self):
        if self._is_forked:
            self._process = forking.Forked(self._words, self._environment, self.log, self.log)
        else:
            super().launch()

    @property
    def link(self):
        return re.search(r"http://\S+", self.log.read_text())[0]

    @property
    def address(self):
        return self.link.partition("#")[0]

    @property
    def token(self):
        return self.link.partition("#token=")[2]

    def get(self, route, **query):
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": f"Bearer {self.token}"}
            return session.get(f"{self.address}api/{route}", params=query, headers=headers)
