"""Errors whose message is meant for a person, and so is shown without a traceback."""


class SetupError(Exception):
    """The process cannot start as it is configured. The message names the cause and the remedy."""


class ReconcileError(Exception):
    """An expected failure of one reconcile. It is retried with backoff, like any exception.

    `reason` is a CamelCase word for Events and conditions; it defaults to the class's name.
    """

    def __init__(self, message: str, *, reason: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason or type(self).__name__


class PermanentError(ReconcileError):
    """Trying again cannot help: no retry is scheduled. A change still reconciles the object."""


class ApiError(ReconcileError):
    """The API server refused a request with this HTTP status, or gave no answer (status 0)."""

    def __init__(self, message: str, *, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @property
    def transient(self) -> bool:
        """Whether the trouble is with the server or the way there, and not with the request."""
        return self.status in (0, 401, 429) or self.status >= 500


class Conflict(ApiError):
    """What was read is out of date. The reconcile runs again on newer state; it has not failed."""

    def __init__(self, message: str) -> None:
        super().__init__(message, status=409)


def describe(error: BaseException) -> str:
    """One line that says what went wrong."""
    if isinstance(error, ReconcileError | SetupError):
        return str(error)
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
