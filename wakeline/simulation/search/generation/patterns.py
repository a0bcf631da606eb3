"""Text that matches a regular expression."""

import re
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_PREFERRED = "b2B.-_/: "
_USUAL_REPEATS = 3


def examples(pattern: str) -> list[str]:
    """One without the optional parts, and one with all. Empty if Python cannot read it."""
    try:
        parsed = _parser.parse(pattern)
    except re.error:
        return []
    return [_text(parsed, is_full) for is_full in (False, True)]


def _text(parts: Any, is_full: bool) -> str:
    return "".join(_part(str(operator), value, is_full) for operator, value in parts)


def _part(operator: str, value: Any, is_full: bool) -> str:
    match operator:
        case "LITERAL":
            return chr(value)
        case "ANY" | "NOT_LITERAL":
            return _PREFERRED[0]
        case "IN":
            return _one_of(value)
        case "BRANCH":
            return _text(value[1][-1 if is_full else 0], is_full)
        case "SUBPATTERN":
            return _text(value[-1], is_full)
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, parts = value
            once = _text(parts, is_full)
            wanted = _USUAL_REPEATS if len(once) == 1 and once.isalpha() else 1
            return once * max(least, min(most, wanted) if is_full or least else 0)
    return ""


def _one_of(members: list[tuple[Any, Any]]) -> str:
    def has(character: str) -> bool:
        found = any(_has(str(operator), value, character) for operator, value in members)
        return found != (str(members[0][0]) == "NEGATE")

    return next(filter(has, [*_PREFERRED, *map(chr, range(33, 127))]), "")


def _has(operator: str, value: Any, character: str) -> bool:
    if operator == "CATEGORY":
        letter = {"DIGIT": "d", "SPACE": "s"}.get(str(value).rpartition("_")[2], "w")
        return bool(re.match(f"\\{letter}", character)) != ("NOT" in str(value))
    low, high = value if operator == "RANGE" else (value, value)
    return operator != "NEGATE" and bool(low <= ord(character) <= high)
