"""Work that outlasts a reconcile, on a thread of its own. It is lost with the worker."""

import threading
import time
from collections.abc import Callable


class Job:
    def __init__(self, work: Callable[[], object]) -> None:
        self.error: Exception | None = None
        self.ended_at: float | None = None
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    @property
    def is_running(self) -> bool:
        return self.ended_at is None

    def _run(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            self.error = error
        finally:
            self.ended_at = time.monotonic()
