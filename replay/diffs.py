"""Differences between JSON values, field by field."""

import json
from typing import Any

from wakeline._internal.documents import ABSENT, Json, changes

_WIDTH = 160


def lines(before: Json, after: Json) -> list[str]:
    return [line(*change) for change in changes(before, after)]


def line(path: str, before: Any, after: Any) -> str:
    if isinstance(before, str) and isinstance(after, str) and len(before) > _WIDTH:
        # From just before the first difference, which would otherwise be cut off.
        pairs = enumerate(zip(before, after, strict=False))
        same = next((n for n, (a, b) in pairs if a != b), min(len(before), len(after)))
        if (skipped := same - _WIDTH // 4) > 0:
            before, after = f"...{before[skipped:]}", f"...{after[skipped:]}"
    return f"{path}: {show(before)} -> {show(after)}"


def show(value: Any, width: int = _WIDTH) -> str:
    text = "(absent)" if value is ABSENT else json.dumps(value, ensure_ascii=False, sort_keys=True)
    return text if len(text) <= width else f"{text[: width - 3]}..."
