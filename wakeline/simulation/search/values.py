"""Values to try in a field, by its schema and by the value that it has. No I/O."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from wakeline._internal.encoding import parts
from wakeline._internal.objects.documents import ABSENT, Json, same
from wakeline.simulation.apiserver import schemas

_LARGEST_BOUND = 65535
_LONGEST_BOUND = 253
_MOST_CHOICES = 4
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")
_TEXTS = (
    *(
        "example",
        "1",
        "1Gi",
        "5m",
        "1.0",
        "1.0.0",
        "example.com",
        "https://example.com",
        "/example",
    ),
    *("2026-01-01T01:00:00Z", "2026-01-02", "01:00:00", "192.0.2.1", "EXAMPLE", "Example"),
)
_TEXT_BY_NAME = {
    "cpu": "1",
    "memory|storage$|size$|disk$": "1Gi",
    "image$": "example:1",
    "version$": "1.0",
    "ur[li]$": "https://example.com",
    "path$": "/example",
    "schedule$": "0 0 * * *",
}


class Trial(NamedTuple):
    value: Any
    is_invented: bool = False
    """The schema allows it, but it may well mean nothing to the controller."""
    is_bad: bool = False
    """It is meant not to work."""


def for_scalar(name: str, current: Any, schema: Json) -> Iterator[Trial]:
    """Those that the schema allows, apart from the current value."""
    seen = [current]
    for trial in _candidates(name, current, schema):
        if not any(same(trial.value, each) for each in seen) and _fits(trial.value, schema):
            seen.append(trial.value)
            yield trial


def sample(name: str, schema: Json, *, is_full: bool = False) -> Trial | None:
    """For a field that is absent. Unless it `is_full`, an object has its required fields alone."""
    if "properties" in schema:
        wanted = schema["properties"] if is_full else schema.get("required", ())
        found = {each: sample(each, schema["properties"][each]) for each in wanted}
        fields = {each: trial for each, trial in found.items() if trial}
        is_invented = any(each.is_invented for each in fields.values())
        return Trial({each: trial.value for each, trial in fields.items()}, is_invented)
    if schema.get("type") == "array":
        item = sample(name, schemas.of_items(schema), is_full=is_full)
        return Trial([item.value], item.is_invented) if item else None
    if schema.get("type") == "object":
        key = new_key(name)
        entry = sample(key, schemas.of_field(schema, key) or schemas.ANYTHING)
        return Trial({key: entry.value}, is_invented=True) if entry else None
    return next(for_scalar(name, ABSENT, schema), None)


def new_key(name: str) -> str:
    return "cpu" if name in parts.QUANTITY_MAPS else "example"


def _candidates(name: str, current: Any, schema: Json) -> Iterator[Trial]:
    if "enum" in schema:
        yield from map(Trial, schema["enum"][:_MOST_CHOICES])
    elif isinstance(current, bool) or schema.get("type") == "boolean":
        yield from (Trial(True), Trial(False))
    elif isinstance(current, int | float) or schema.get("type") in ("integer", "number"):
        yield from _numbers(current, schema)
    elif isinstance(current, str):
        yield from _other_texts(current, schema)
    elif current is ABSENT:
        likely = [text for hint, text in _TEXT_BY_NAME.items() if re.search(hint, name.lower())]
        fitting = [each for each in (*likely, *_TEXTS) if _fits(each, schema)]
        yield from (Trial(each, is_invented=True) for each in fitting[:1])
        yield from _bad_texts(fitting[0] if fitting else "")


def _numbers(current: Any, schema: Json) -> Iterator[Trial]:
    step = schema.get("multipleOf", 1)
    least, most = schema.get("minimum"), schema.get("maximum")
    if current is ABSENT:
        yield Trial(max(least or 0, 0) + step)
    else:
        yield Trial(current + step)
        if least is not None or current > step:
            yield Trial(current - step)
    if least is not None and abs(least) <= _LARGEST_BOUND:
        yield Trial(least + step if schema.get("exclusiveMinimum") else least)
    if most is not None and abs(most) <= _LARGEST_BOUND:
        yield Trial(most - step if schema.get("exclusiveMaximum") else most)
    if least is None:
        yield Trial(0, is_invented=True)
        yield Trial(-step, is_invented=True, is_bad=True)


def _other_texts(current: str, schema: Json) -> Iterator[Trial]:
    """A number within the text is raised, which keeps the form of a version, a size or a time."""
    raised = _LAST_NUMBER.sub(lambda found: str(int(found[0]) + 1).zfill(len(found[0])), current)
    others = (raised, f"{current}2", f"{current}x", *_TEXTS)
    changed = [each for each in others if each != current and _fits(each, schema)]
    yield from (Trial(each, is_invented=True) for each in changed[:1])
    if not current.isalnum():  # Such as an image without a tag.
        yield Trial(_TEXTS[0], is_invented=True)
    if 0 < (longest := schema.get("maxLength", 0)) <= _LONGEST_BOUND:
        yield Trial(current.rjust(longest, "a"), is_invented=True)
    yield from _bad_texts(current)


def _bad_texts(current: str) -> Iterator[Trial]:
    # A simulated kubelet pulls no image whose name ends so.
    repository, colon, _ = current.rpartition(":")
    for bad in (f"{repository}{colon}missing", "not valid!"):
        yield Trial(bad, is_invented=True, is_bad=True)


def _fits(value: Any, schema: Json) -> bool:
    return not schemas.violations(value, schema)
