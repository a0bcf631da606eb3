"""An object's conditions, as sentences. Any kind can be in a log, with any shape of status."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from wakeline._internal.objects.documents import Json, field_of

# Kubernetes' conventions allow conditions whose normal state is False. Only the name tells.
_BAD_WHEN_TRUE = re.compile(
    r"(Refused|Pending|Required|Failed|Failure|Error|Degraded|Stalled|Pressure|Unavailable"
    r"|Overdue)$"
)
_MAX_MESSAGE = 2000


class Condition(NamedTuple):
    type: str
    status: str
    reason: str
    message: str
    observed_generation: Any

    @property
    def is_warning(self) -> bool:
        """It reports trouble beside `Ready`, as `ChangeRefused` and `Degraded` do."""
        if self.reason == "ProgressDeadlineExceeded":  # A Deployment's, on `Progressing=False`.
            return True
        return self.status == "True" and bool(_BAD_WHEN_TRUE.search(self.type))

    @property
    def sentence(self) -> str:
        reason = f" ({self.reason})" if self.reason not in ("", self.type) else ""
        message = f": {self.message}" if self.message else ""
        return f"{self.type} is {self.status}{reason}{message}"


def of(document: Any) -> dict[str, Condition] | None:
    """By type. `None` if `status.conditions` holds something other than conditions."""
    listed = field_of(document, "status", "conditions") or []
    if not isinstance(listed, list) or not all(map(_is_condition, listed)):
        return None
    return {
        each["type"]: Condition(
            each["type"],
            str(each["status"]),
            str(each.get("reason") or ""),
            str(each.get("message") or "")[:_MAX_MESSAGE],
            each.get("observedGeneration"),
        )
        for each in listed
    }


def warnings(document: Any) -> list[Condition]:
    return [each for each in (of(document) or {}).values() if each.is_warning]


def changes(before: Json, after: Json) -> Iterator[str]:
    old, new = of(before) or {}, of(after) or {}
    for condition in new.values():
        earlier = old.get(condition.type)
        if earlier is None or earlier.sentence != condition.sentence:
            yield f"condition {condition.sentence}"
    for name in old:
        if name not in new:
            yield f"condition {name} is removed"


def left_out(document: Json) -> Json:
    """The document without the conditions that `changes` puts into words."""
    if field_of(document, "status", "conditions") is None or of(document) is None:
        return document
    status = {name: value for name, value in document["status"].items() if name != "conditions"}
    return document | {"status": status}


def _is_condition(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("type"), str) and "status" in item
