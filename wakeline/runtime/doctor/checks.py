"""What one of the doctor's checks found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    result: Literal["ok", "note", "fail"]
    subject: str
    finding: str
    remedy: str | None = None
    """A command. After a `#` comes where to run it, or what else may do."""


def ok(subject: str, finding: str) -> Check:
    return Check("ok", subject, finding)


def failed(subject: str, finding: object, remedy: str) -> Check:
    return Check("fail", subject, str(finding), remedy)
