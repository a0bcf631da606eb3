"""Differences between JSON values, field by field."""

import json  # noqa: TID251 (It shows a NaN or a huge number as it is.)
from typing import Any

from wakeline._internal.objects.documents import ABSENT, Json, changes

_WIDTH = 160


def lines(before: Json, after: Json) -> list[str]:
    return [line(*change) for change in changes(before, after)]


def line(path: str, before: Any, after: Any) -> str:
    return f"{path}: {' -> '.join(_side_by_side(before, after))}"


def expected_and_got(expected: Any, got: Any) -> str:
    return f"expected {', got '.join(_side_by_side(expected, got))}"


def _side_by_side(before: Any, after: Any) -> tuple[str, str]:
    if isinstance(before, str) and isinstance(after, str) and len(before) > _WIDTH:
        # From just before the first difference, which would otherwise be cut off.
        pairs = enumerate(zip(before, after, strict=False))
        same = next((n for n, (a, b) in pairs if a != b), min(len(before), len(after)))
        if (skipped := same - _WIDTH // 4) > 0:
            before, after = f"...{before[skipped:]}", f"...{after[skipped:]}"
    return show(before), show(after)


def show(value: Any, width: int = _WIDTH) -> str:
    text = "(absent)" if value is ABSENT else json.dumps(value, ensure_ascii=False, sort_keys=True)
    return text if len(text) <= width else f"{text[: width - 3]}..."
