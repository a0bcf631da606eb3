"""Label selectors, as kubectl takes them: `a=1,b!=2,c in (3,4),d,!e`. No I/O."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

FORMS = "write it like a=1,b!=2,c in (3,4),d,!e"

_KEY = r"[A-Za-z0-9][A-Za-z0-9._/-]*"
_VALUE = r"[A-Za-z0-9._-]*"
_EXISTENCE = re.compile(rf"(!?) *({_KEY})")
_EQUALITY = re.compile(rf"({_KEY}) *(==?|!=) *({_VALUE})")
_MEMBERSHIP = re.compile(rf"({_KEY}) +(in|notin) *\(( *{_VALUE} *(?:, *{_VALUE} *)*+)\)")
_REQUIREMENT = re.compile(r"(?:[^,(]|\([^)]*\)?)+")


class Requirement(NamedTuple):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        is_found = labels.get(self.key) in self.values if self.values else self.key in labels
        return is_found == self.is_positive

    @property
    def is_positive(self) -> bool:
        return self.operator in ("In", "Exists")

    def implies(self, other: "Requirement") -> bool:
        """It may miss an implication, and never claims a false one."""
        if self.key == other.key and self.operator == "In":
            return all(other.holds({self.key: value}) for value in self.values)
        return self == other


Selector = tuple[Requirement, ...]


@lru_cache(maxsize=4096)
def parse(text: str) -> Selector:
    """Raises `ValueError`."""
    return tuple(_requirement(each.strip()) for each in _REQUIREMENT.findall(text.strip()))


def matches(selector: Selector, labels: Mapping[str, str] | None) -> bool:
    return all(each.holds(labels or {}) for each in selector)


def implies(narrow: Selector, wide: Selector) -> bool:
    """Whether all that `narrow` selects is selected by `wide` too."""
    return all(any(given.implies(needed) for given in narrow) for needed in wide)


def as_text(labels: Mapping[str, str] | None, selector: Any = None) -> str:
    """`selector` is text or a `V1LabelSelector`. Raises `ValueError`."""
    terms = [_equality(key, value) for key, value in sorted((labels or {}).items())]
    if isinstance(selector, str):
        terms.append(selector.strip())
    elif selector is not None:
        terms.append(as_text(selector.match_labels))
        terms += (
            _expression(x.key, x.operator, x.values) for x in selector.match_expressions or ()
        )
    text = ",".join(filter(None, terms))
    parse(text)
    return text


def spelt(selector: Selector) -> str:
    return ",".join(_expression(key, operator, list(values)) for key, operator, values in selector)


def _requirement(text: str) -> Requirement:
    if found := _EXISTENCE.fullmatch(text):
        return Requirement(found[2], "DoesNotExist" if found[1] else "Exists")
    if found := _EQUALITY.fullmatch(text) or _MEMBERSHIP.fullmatch(text):
        values = tuple(each.strip() for each in found[3].split(","))
        return Requirement(found[1], "NotIn" if found[2] in ("!=", "notin") else "In", values)
    raise ValueError(f"{text!r} is not a label selector: {FORMS}")


def _equality(key: str, value: str) -> str:
    _check(key, [value])
    return f"{key}={value}"


def _expression(key: str, operator: str, values: list[str] | None) -> str:
    _check(key, values or ())
    if operator in ("In", "NotIn") and values:
        return f"{key} {operator.lower()} ({','.join(values)})"
    if operator in ("Exists", "DoesNotExist") and not values:
        return key if operator == "Exists" else f"!{key}"
    raise ValueError(
        f"cannot select {key} by {operator!r}: use In or NotIn with values, "
        "or Exists or DoesNotExist without"
    )


def _check(key: str, values: Iterable[str]) -> None:
    """They may come from an object's spec, and must not add a requirement of their own."""
    for text, form in ((key, _KEY), *((value, _VALUE) for value in values)):
        if not (isinstance(text, str) and re.fullmatch(form, text)):
            raise ValueError(f"{text!r} cannot be part of a Kubernetes label")
