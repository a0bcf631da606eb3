"""Errors whose message is meant for a person, and so is shown without a traceback."""

from collections.abc import Callable
from contextvars import ContextVar

scrubber: ContextVar[Callable[[str], str]] = ContextVar("scrubber", default=str)
"""During a reconcile, what takes its sensitive values out of a text."""


class SetupError(Exception):
    """The process cannot start as it is configured. The message names the cause and the remedy."""


class ReconcileError(Exception):
    """An expected failure of one reconcile. It is retried with backoff, like any exception.

    `reason` is a CamelCase word for the Kubernetes Event, and defaults to the class's name. The
    `Ready` condition has the reason `ReconcileFailed`, unless your `on_error` sets another.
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
        """Whether the server or the network is at fault, rather than the request."""
        return self.status in (0, 401, 429) or self.status >= 500


class NotServed(ApiError):
    """The API server has no such kind, which says nothing of any object."""

    def __init__(self, message: str) -> None:
        super().__init__(message, status=404)


class Conflict(ApiError):
    """What was read is out of date. The reconcile runs again on newer state; it has not failed."""

    def __init__(self, message: str) -> None:
        super().__init__(message, status=409)


class NameInUse(Conflict):
    """The API server's answer to a create. A quota or an old object conflicts for other reasons."""


class AlreadyExists(ApiError):
    """`ctx.create` found the name in use."""

    def __init__(self, message: str) -> None:
        super().__init__(message, status=409)


class Denied(Exception):
    """Raise it in a validating webhook to refuse the object. kubectl prints the message."""


def describe(error: BaseException) -> str:
    """Return one line that says what went wrong, with sensitive values hidden."""
    text = message_of(error)
    if not isinstance(error, ReconcileError | SetupError):
        text = f"{type(error).__name__}: {text}" if text else type(error).__name__
    return encodable(scrubber.get()(text))


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except BaseException:  # A `__str__` is anyone's code.
        return "(its message cannot be read)"


def reason_of(error: BaseException) -> str:
    """A word for an Event or a condition."""
    reason = getattr(error, "reason", None) if isinstance(error, ReconcileError) else None
    return encodable(reason) if isinstance(reason, str) else type(error).__name__


def encodable(text: str) -> str:
    """Half a surrogate pair is valid in Python, and nowhere else."""
    is_plain = type(text) is str and text.isascii()
    return text if is_plain else text.encode(errors="replace").decode()
