"""Parts of an object, in the form in which runs are compared. No I/O."""

import base64
import re
from typing import Any

from wakeline._internal.objects.documents import Json
from wakeline._internal.reconciling.conditions import tells_of_a_failure

A_TIME = "(a time)"
TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?")


def without_times(value: Any) -> Any:
    return TIME.sub(A_TIME, value) if isinstance(value, str) else value


def plain_entries(secret: Json) -> dict[str, str]:
    """In Latin-1, in which any bytes are text."""
    entries = secret.get("data", {}).items()
    return {name: base64.b64decode(value or "").decode("latin-1") for name, value in entries}


def with_conditions_by_type(document: Json) -> Json:
    """Their order says nothing, and `status.conditions.Ready` says more than an index."""
    by_type = conditions(document)
    return (
        document | {"status": document["status"] | {"conditions": by_type}} if by_type else document
    )


def readiness(document: Json) -> bool | None:
    """`None` if it has no Ready condition."""
    ready = conditions(document).get("Ready")
    return None if ready is None else bool(ready.get("status") == "True")


def is_ready_now(document: Json) -> bool:
    """For its present generation."""
    ready, generation = conditions(document).get("Ready"), document["metadata"].get("generation")
    if not ready or ready.get("status") != "True":
        return False
    observed = ready.get("observedGeneration", document["status"].get("observedGeneration"))
    return observed in (None, generation)


def has_failed(document: Json) -> bool:
    """Whether Wakeline has said in its conditions that a reconcile raised."""
    return any(map(tells_of_a_failure, conditions(document).values()))


def conditions(document: Json) -> dict[str, Json]:
    """Empty unless each has a type of its own."""
    status = document.get("status")
    listed = status.get("conditions") if isinstance(status, dict) else None
    if not isinstance(listed, list):
        return {}
    typed = (each for each in listed if isinstance(each, dict) and "type" in each)
    by_type = {str(x["type"]): {k: v for k, v in x.items() if k != "type"} for x in typed}
    return by_type if len(by_type) == len(listed) else {}
