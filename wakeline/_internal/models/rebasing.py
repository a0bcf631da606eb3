"""Making a change of a model's to the document that the model was read from. No I/O.

A model's dump is not that document. It may lack a field that the model does not know, add a
default, or respell a value. So only the difference between two dumps is the code's doing.
"""

from functools import cache
from typing import Any

from pydantic import BaseModel

from wakeline._internal.objects.documents import Json, same

Layout = dict[str, Any] | list[tuple[object, Any]] | None
"""Which Python object stood at each place of each list, before the code ran."""

_NAMING_FIELDS = ("name", "type", "key")


def layout(value: object, original: Any, dumped: Any) -> Layout:
    """Only for the parts of `value` whose dump differs from their original."""
    if original == dumped or type(original) is not type(dumped):
        return None
    if isinstance(dumped, dict):
        return {
            name: layout(_member(value, name), original[name], each)
            for name, each in dumped.items()
            if isinstance(each, (dict, list)) and name in original
        }
    if isinstance(value, list) and len(value) == len(original) == len(dumped):
        items = zip(value, original, dumped, strict=True)
        return [(item, layout(item, *documents)) for item, *documents in items]
    return None


def rebased(original: Any, before: Any, after: Any, was: Layout = None, now: object = None) -> Any:
    """`original`, with the changes from `before` to `after`.

    `was` is the layout when `before` was dumped, and `now` is what `after` is the dump of. With
    those, an item of a list is recognised however it was changed or moved.
    """
    if same(before, after):
        return original
    if isinstance(before, dict) and isinstance(after, dict):
        known = original if isinstance(original, dict) else {}
        inner = was if isinstance(was, dict) else {}
        kept = {name: each for name, each in known.items() if name in after or name not in before}
        return kept | {
            name: rebased(
                known.get(name), before.get(name), each, inner.get(name), _member(now, name)
            )
            for name, each in after.items()
            if not (name in before and same(before[name], each))
        }
    match original, before, after:
        case list(), list(), list() if len(original) == len(before):
            return _rebased_list(original, before, after, was, now)
    return after


def with_rebased_lists(patch: Json, original: Any, before: Any, was: Layout, now: object) -> Json:
    """A merge patch changes a map field by field, but it replaces a list as a whole."""
    if not (isinstance(was, dict) and isinstance(original, dict) and isinstance(before, dict)):
        return patch
    result = dict(patch)
    for name in was.keys() & patch.keys():
        if (inner := was[name]) is None:
            continue
        places = original.get(name), before.get(name)
        if isinstance(patch[name], dict):
            result[name] = with_rebased_lists(patch[name], *places, inner, _member(now, name))
        else:
            result[name] = rebased(*places, patch[name], inner, _member(now, name))
    return result


def _rebased_list(
    original: list[Any], before: list[Any], after: list[Any], was: Layout, now: object
) -> list[Any]:
    earlier = was if isinstance(was, list) and len(was) == len(before) else None
    items = now if isinstance(now, list) and len(now) == len(after) else [None] * len(after)
    sources: dict[int, int] = {}
    if earlier:
        places = {id(x): n for n, (x, _) in enumerate(earlier) if isinstance(x, BaseModel | dict)}
        sources = {n: places[id(item)] for n, item in enumerate(items) if id(item) in places}
    _pair_by_content(before, after, sources)
    result = list(after)
    for place, source in sources.items():
        inner = earlier[source][1] if earlier else None
        result[place] = rebased(original[source], before[source], after[place], inner, items[place])
    return result


def _pair_by_content(before: list[Any], after: list[Any], sources: dict[int, int]) -> None:
    """Adds to `sources`, which has the place in `before` of each place in `after`."""
    unused = dict.fromkeys(sorted(set(range(len(before))) - set(sources.values())))
    for mark in (repr, _name):
        free: dict[str, list[int]] = {}
        for source in reversed(unused):
            free.setdefault(mark(before[source]), []).append(source)
        for place, item in enumerate(after):
            if place not in sources and mark(item) and free.get(mark(item)):
                sources[place] = free[mark(item)].pop()
                del unused[sources[place]]
    new = [place for place in range(len(after)) if place not in sources]
    if len(new) == len(unused):
        for place, source in zip(new, unused, strict=True):
            if _share_a_field(before[source], after[place]):
                sources[place] = source


def _name(item: object) -> str:
    found = (each for each in _NAMING_FIELDS if isinstance(item, dict) and each in item)
    return next((f"{each}={item[each]}" for each in found), "")  # type: ignore[index]


def _share_a_field(one: Any, other: Any) -> bool:
    """As an item does with a changed copy of it. A new item must not inherit another's fields."""
    if not (isinstance(one, dict) and isinstance(other, dict)) or _name(one) != _name(other):
        return False
    return any(name in other and same(each, other[name]) for name, each in one.items())


def _member(value: object, key: str) -> object:
    if isinstance(value, BaseModel):
        name = _names_by_key(type(value)).get(key)
        return vars(value).get(name) if name else (value.model_extra or {}).get(key)
    return value.get(key) if isinstance(value, dict) else None


@cache
def _names_by_key(model: type[BaseModel]) -> dict[str, str]:
    return {each.serialization_alias or name: name for name, each in model.model_fields.items()}
