"""Values to try in a field, the likeliest first.

They come from its schema, from the value that it has, from the names of the other objects, and
from what the controller's code compares it with.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from wakeline._internal.encoding import parts
from wakeline._internal.objects.documents import ABSENT, Json, same
from wakeline.simulation.apiserver import schemas
from wakeline.simulation.search.bad_values import NOT_FOUND, NOT_VALID
from wakeline.simulation.search.generation import patterns
from wakeline.simulation.search.vocabulary import plain
from wakeline.simulation.tampering import ANNOTATION

_LARGEST_BOUND = 65535
_LONGEST_BOUND = 253
_TWO_DIGITS = 11
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")
_TEXTS = (
    *("example", "1", "1Gi", "5m", "1.0", "1.0.0", "example.com", "https://example.com"),
    *("/example", "2026-01-01T01:00:00Z", "2026-01-02", "01:00:00", "192.0.2.1"),
)
_TEXT_BY_NAME = {
    "cpu": "1",
    "memory|storage$|size$|disk$": "1Gi",
    "image$": "example:1",
    "version$": "1.0",
    "ur[li]$": "https://example.com",
    "path$": "/example",
    "schedule$": "0 0 * * *",
    "timeout$|interval$|duration$|ttl$": "5m",
}


@dataclass(frozen=True)
class Hints:
    compared: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """The constants that the code compares a name with."""
    namesakes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For the name of each object, those of the others of its kind."""
    names: tuple[str, ...] = ()
    """Of all the other objects."""
    with_secrets: frozenset[str] = frozenset()
    """No value is derived from one of these."""


def for_scalar(name: str, current: Any, schema: Json, hints: Hints) -> Iterator[Any]:
    """Those that the schema allows, apart from the current value."""
    seen = [current]
    for value in _candidates(name, current, schema, hints):
        if not any(same(value, each) for each in seen) and _fits(value, schema):
            seen.append(value)
            yield value


def sample(name: str, schema: Json, hints: Hints, *, is_full: bool = False) -> Any:
    """For a field that is absent. Unless it `is_full`, an object has its required fields alone."""
    if "properties" in schema:
        wanted = schema["properties"] if is_full else schema.get("required", ())
        found = {each: sample(each, schema["properties"][each], hints) for each in wanted}
        return {each: value for each, value in found.items() if value is not ABSENT}
    if schema.get("type") == "array":
        item = sample(name, schemas.of_items(schema), hints, is_full=is_full)
        return item if item is ABSENT else [item]
    if schema.get("type") == "object":
        key = new_key(name)
        entry = sample(key, schemas.of_field(schema, key) or schemas.ANYTHING, hints)
        return entry if entry is ABSENT else {key: entry}
    return next(for_scalar(name, ABSENT, schema, hints), ABSENT)


def new_key(name: str) -> str:
    if name in ("annotations", "labels"):
        return ANNOTATION
    return "cpu" if name in parts.QUANTITY_MAPS else "example"


def like(current: Any, schema: Json) -> Any:
    """Another text or number of the same form, if the schema allows one. A choice stays."""
    others: list[Any] = []
    if isinstance(current, str) and "enum" not in schema:
        others = [_with_number(current, +1), f"{current}2", f"{current}x", f"x{current}"]
    elif type(current) is int and "enum" not in schema:
        others = [current - 1] * (current > 1) + [current + 1]
    return next((each for each in others if each != current and _fits(each, schema)), current)


def _candidates(name: str, current: Any, schema: Json, hints: Hints) -> Iterator[Any]:
    compared = hints.compared.get(plain(name), ())
    if "enum" in schema:
        yield from schema["enum"]
    elif isinstance(current, bool) or schema.get("type") == "boolean":
        yield from (True, False)
    elif isinstance(current, int | float) or schema.get("type") in ("integer", "number"):
        yield from _numbers(current, schema, [each for each in compared if type(each) is int])
    elif isinstance(current, str) and current in hints.with_secrets:
        yield from _texts(name, ABSENT, schema, hints)
    elif isinstance(current, str) or (
        current is ABSENT and schema.get("type", "string") == "string"
    ):
        yield from (each for each in compared if isinstance(each, str))
        yield from _texts(name, current, schema, hints)


def _numbers(current: Any, schema: Json, compared: list[int]) -> Iterator[Any]:
    step = schema.get("multipleOf", 1)
    least, most = schema.get("minimum"), schema.get("maximum")
    yield from (each + near for each in compared for near in (step, 0))
    if current is ABSENT:
        yield max(least or 0, 0) + step
        yield max(least or 0, 0) + 3 * step
    else:
        yield current + step
        if least is not None or current > step:
            yield current - step
    if least is not None and abs(least) <= _LARGEST_BOUND:
        yield least + step if schema.get("exclusiveMinimum") else least
    yield 0
    if most is not None and abs(most) <= _LARGEST_BOUND:
        yield most - step if schema.get("exclusiveMaximum") else most
    yield from (0.5, -step, _TWO_DIGITS) if schema.get("type") == "number" else (-step, _TWO_DIGITS)


def _texts(name: str, current: Any, schema: Json, hints: Hints) -> Iterator[str]:
    by_pattern = patterns.examples(schema["pattern"]) if "pattern" in schema else []
    if current is ABSENT:
        likely = [text for hint, text in _TEXT_BY_NAME.items() if re.search(hint, name.lower())]
        current = next((x for x in (*likely, *_TEXTS, *by_pattern) if _fits(x, schema)), "")
        yield current
        yield from hints.names if re.search("name|ref", name, re.IGNORECASE) else ()
    else:
        yield from hints.namesakes.get(current, ())
        yield like(current, schema)
    repository, colon, _ = current.rpartition(":")
    yield f"{repository}{colon}{NOT_FOUND}"
    if not current.isalnum():  # Such as an image without a tag.
        yield _TEXTS[0]
    yield from reversed(by_pattern)
    yield _with_number(current, -1)
    yield from (each for each in hints.compared.get("", ()) if isinstance(each, str))
    yield from ("", NOT_VALID, current.title())
    yield from _respelt(current)
    if 0 < (longest := schema.get("maxLength", 0)) <= _LONGEST_BOUND:
        yield current.rjust(longest, "a")


def _with_number(text: str, more: int) -> str:
    """A change of a number within it keeps the form of a version, a size or a time."""
    return _LAST_NUMBER.sub(
        lambda x: str(max(0, int(x[0]) + more)).zfill(len(x[0]) * (x[0][0] == "0")), text
    )


def _respelt(text: str) -> Iterator[str]:
    """An equal quantity, and a number that sorts before it as text."""
    if found := re.fullmatch(r"(\d+)Gi", text):
        yield f"{int(found[1]) * 1024}Mi"
    yield _LAST_NUMBER.sub(lambda number: "1" + "0" * len(number[0]), text)


def _fits(value: Any, schema: Json) -> bool:
    return not schemas.violations(value, schema)
