"""What a process is waiting for. Each problem is logged once, however often it is met."""

import logging

logger = logging.getLogger("wakeline")

_STARTING = "starting"


class Health:
    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self.problems: dict[str, str] = {}

    def expect(self, part: str) -> None:
        """Count a part as not ready until it first works, without a word in the log."""
        self.problems.setdefault(part, _STARTING)

    def fail(self, part: str, problem: str) -> None:
        if self.problems.get(part) != problem:
            self.problems[part] = problem
            if not self._quiet:
                logger.warning("%s: %s", part, problem)

    def ok(self, part: str) -> None:
        if self.problems.pop(part, _STARTING) != _STARTING and not self._quiet:
            logger.info("%s: recovered", part)

    def trouble(self, part: str) -> str | None:
        """Its problem, unless it is merely starting."""
        return None if (problem := self.problems.get(part)) == _STARTING else problem

    def forget(self, part: str) -> None:
        self.problems.pop(part, None)
