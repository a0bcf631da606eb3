"""Runs a worker that dies after each step of an operation in turn."""

import sys
from pathlib import Path

from tests.support.lab import SLOW
from tests.support.waiting import until


class Killer:
    def __init__(self, lab, is_settled):
        self._is_settled = is_settled
        self._lab, self._steps, self.steps = lab, lab.site.folder / "steps", []
        lab.site.start("watch")
        lab.site.program = [sys.executable, str(Path(__file__).with_name("mortal.py"))]
        self._revive()

    def lets_it_pass(self, objects, **spec):
        """Ask for one operation, and see it through. Returns whether no step was left to kill."""
        lab = self._lab
        self._steps.write_text("".join(f"{each}\n" for each in self.steps))
        self.request = lab.ask(objects, "web", **spec)

        def is_dead():
            return self._worker.exit_code is not None

        def is_over():
            return lab.ended(objects, self.request) and self._is_settled("web")

        until(lambda: is_dead() or is_over(), within=SLOW)
        noted = self._steps.rename(self._steps.with_suffix(".last")).read_text().splitlines()
        was_killed, self.steps = noted != self.steps, noted
        if was_killed:
            print("killed after", noted[-1])
            until(is_dead)
            self._revive()
        assert lab.outcome(objects, self.request)["phase"] == "Succeeded"
        return not was_killed

    def has_killed_after(self, *words):
        return all(any(word in step for step in self.steps) for word in words)

    def _revive(self):
        self._worker = self._lab.site.start("reconcile", STEPS=self._steps)
