"""Differences between JSON values, field by field."""

import json
from collections.abc import Iterator
from typing import Any

from wakeline.documents import Json, same

_WIDTH = 160
ABSENT: Any = ...


def changes(before: Any, after: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    if same(before, after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for name in sorted(before.keys() | after.keys()):
            below = f"{path}.{name}" if path else name
            yield from changes(before.get(name, ABSENT), after.get(name, ABSENT), below)
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from changes(*pair, f"{path}[{index}]")
    else:
        yield path, before, after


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
