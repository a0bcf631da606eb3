"""What a process is waiting for. Each problem is logged once, however often it is met."""

import logging
import time

logger = logging.getLogger("wakeline")

_STARTING = "starting"
_VITAL_PATIENCE = 10


class Health:
    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self.problems: dict[str, str] = {}
        self.warnings: dict[str, str] = {}
        """Problems in spite of which the process is ready."""
        self.vital: set[str] = set()
        """The parts that live and end with this process, so that nobody else would mend them."""
        self._failing_since: dict[str, float] = {}

    @property
    def unmended(self) -> dict[str, str]:
        """The problems for which the process no longer counts as alive."""
        lasting = (part for part in self.vital if self.failing_for(part) >= _VITAL_PATIENCE)
        return {part: self.problems[part] for part in lasting}

    def failing_for(self, part: str) -> float:
        now = time.monotonic()
        return now - self._failing_since.get(part, now)

    def expect(self, part: str) -> None:
        """Count a part as not ready until it first works, without a word in the log."""
        self.problems.setdefault(part, _STARTING)

    def fail(self, part: str, problem: str) -> None:
        self._failing_since.setdefault(part, time.monotonic())
        self._note(self.problems, part, problem)

    def warn(self, part: str, problem: str) -> None:
        self._note(self.warnings, part, problem)

    def tolerate(self, part: str, problem: str) -> None:
        """Stop waiting for a part, and only warn of it."""
        self.problems.pop(part, None)
        self._failing_since.pop(part, None)
        self.warn(part, problem)

    def ok(self, part: str) -> None:
        earlier = self.problems.get(part) or self.warnings.get(part, _STARTING)
        self.forget(part)
        if earlier != _STARTING and not self._quiet:
            logger.info("%s: recovered", part)

    def trouble(self, part: str) -> str | None:
        """Its problem, unless it is merely starting."""
        return None if (problem := self.problems.get(part)) == _STARTING else problem

    def forget(self, part: str) -> None:
        self.problems.pop(part, None)
        self._failing_since.pop(part, None)
        self.warnings.pop(part, None)

    def _note(self, known: dict[str, str], part: str, problem: str) -> None:
        if known.get(part) != problem:
            known[part] = problem
            if not self._quiet:
                logger.warning("%s: %s", part, problem)
