"""What a fake holds, in a form that two runs can be compared in.

Whatever it has made up itself is left out: a number or an id that was in no argument of the call
that wrote it, and a record of its calls.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Set
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from wakeline._internal.calls.operations import hook
from wakeline._internal.objects.documents import Json
from wakeline.errors import SetupError, describe
from wakeline.simulation import fake_attributes
from wakeline.simulation.fake_attributes import EMPTY, ITEM, Leaf
from wakeline.simulation.readings import without_times

_DIGITS = re.compile(r"\d+")
_AN_ID = re.compile(r"(^|_)(id|arn|uuid)$|I[dD]$")


@dataclass(frozen=True)
class Held:
    """One fake at one moment."""

    inventory: list[str] | None
    """What it says that it holds, if it does say."""
    leaves: list[Leaf]
    made_up: frozenset[str]
    """The columns of its own counters, ids and lists of calls."""
    given: frozenset[str]
    """The columns that it has copied an argument to."""

    def things(self, aside: Set[str] = frozenset()) -> list[str]:
        """Each thing that exists. `aside` has more that is made up."""
        if self.inventory is not None:
            return self.inventory
        things, by_id = list[str](), dict[tuple[str, ...], list[str]]()
        for path, value in (each for each in self._kept(aside) if len(each.path) > 1):
            if _keys_of(path) in self.made_up | aside:
                by_id.setdefault(path[:2], []).append(f"{_spelt(('', *path[2:]))} {value}".strip())
            elif ITEM in path:
                things.append(f"{_spelt(path)} has {value}")
            elif _spelt(path[:2]) not in things:
                things.append(_spelt(path[:2]))
        # An entry exists even if the fake has made up all that is in it.
        records = {x.path[:2] for x in self.leaves if len(x.path) > 2 and ITEM not in x.path}
        named = (x for x in records if (self.made_up | aside).isdisjoint((x[0], _keys_of(x))))
        things += set(map(_spelt, named)).difference(things)
        things += (f"{path[0]} has {', '.join(sorted(fields))}" for path, fields in by_id.items())
        return sorted(things)

    def values(self, aside: Set[str] = frozenset()) -> list[list[Any]]:
        """Each with its place. Beside an inventory, only what the controller has put in a thing."""
        leaves = [x for x in self._kept(aside) if ITEM not in x.path and x.value != EMPTY]
        leaves = [each for each in leaves if _keys_of(each.path) not in self.made_up | aside]
        if self.inventory is not None:
            leaves = [x for x in leaves if len(x.path) > 1 and x.column in self.given]
        return [[_spelt(each.path), each.value] for each in leaves]

    def ids(self) -> set[str]:
        """The texts that it has made up to name things by."""
        keys = {x.path[1] for x in self.leaves if x.path[1:] and _keys_of(x.path) in self.made_up}
        named = (x for x in self.leaves if x.column in self.made_up and _AN_ID.search(x.path[-1]))
        texts = keys | {str(each.value) for each in named}
        return {each for each in texts if _DIGITS.search(each) and not each.isdecimal()}

    def _kept(self, aside: Set[str]) -> Iterator[Leaf]:
        left_out = self.made_up | aside
        return (each for each in self.leaves if left_out.isdisjoint((each.column, each.path[0])))


class FakeState:
    def __init__(self, fake: object, declared: Collection[str]) -> None:
        """`declared` are the attributes that depend on history. An empty name stands for all."""
        self._declared = declared
        self._attributes = fake_attributes.read_by(type(fake)).difference(declared)
        self._fake = fake
        self._inventory = hook(fake, "inventory")
        self._leaves = Counter(self._read())
        self._born_empty = {each.path for each in self._leaves}
        """An empty entry is a thing if it was made so, and not if it has only been emptied."""
        self._made_up: set[str] = set()
        self._given: set[str] = set()
        self._appenders: dict[str, set[str]] = {}
        """For each list that has never lost an item, the methods that have added one."""
        self._shrunk: set[str] = set()
        self.has_piled_up = False
        """The last call has only added to a list within an entry, such as one of versions."""

    def held(self) -> Held:
        try:
            inventory = sorted(map(str, self._inventory())) if self._inventory else None
        except Exception as error:
            name = type(self._fake).__name__
            raise SetupError(f"{name}.inventory() has failed: {describe(error)}") from None
        logs = {x for x, by in self._appenders.items() if len(by) > 1 and x not in self._shrunk}
        leaves = [
            x for x in self._leaves.elements() if x.value != EMPTY or x.path in self._born_empty
        ]
        made_up = frozenset(self._made_up | logs)
        return Held(inventory, leaves, made_up, frozenset(self._given))

    def summary(self) -> object:
        """It changes with what the fake holds. A list might be one of calls, so none counts."""
        held = self.held()
        if held.inventory is not None:
            return held.inventory
        leaves = (x for x in held.leaves if ITEM not in x.path)
        kept = (x for x in leaves if held.made_up.isdisjoint((x.column, x.path[0])))
        return sorted(f"{path} {without_times(value)}" for path, value in kept)

    def note_call(self, method: str, arguments: Json, *, is_effect: bool) -> None:
        before, self._leaves = self._leaves, Counter(self._read())
        new, gone = self._leaves - before, before - self._leaves
        self._shrunk.update(each.path[0] for each in gone)
        piled = [x for x in new if x in before and ITEM in x.path[2:] and x.path[1] != ITEM]
        self.has_piled_up = bool(piled) and not any(ITEM in each.path for each in gone)
        if not new:
            return
        said = str(arguments)
        numbers, keys = set(_DIGITS.findall(said)), {each.path[:2] for each in before}
        for leaf in new:
            if is_effect and leaf.path[:2] not in keys:
                self._born_empty.update([leaf.path] * (leaf.value == EMPTY))
            if leaf.path[:2] not in keys and _has_other("".join(leaf.path[1:2]), numbers):
                self._made_up.add(_keys_of(leaf.path))
            if _is_its_own(leaf, before, arguments, numbers):
                self._made_up.add(leaf.column)
            elif str(leaf.value) in said:
                self._given.add(leaf.column)
            if leaf.path[1:2] == (ITEM,):
                self._appenders.setdefault(leaf.path[0], set()).add(method)
            names_the_call = method in (*leaf.path[1:], *re.findall(r"\w+", str(leaf.value))[:1])
            if names_the_call or (leaf.path[1:2] == (ITEM,) and not is_effect):
                self._made_up.add(leaf.path[0])

    def copy(self) -> Json | None:
        """`None` if it holds something that cannot be copied, such as a lock."""
        try:
            return deepcopy(vars(self._fake)) if self._is_read() else None
        except TypeError:
            return None

    def restore(self, copy: Json) -> None:
        vars(self._fake).update(copy)
        self._leaves = Counter(self._read())

    def _is_read(self) -> bool:
        return fake_attributes.is_the_authors(self._fake) and "" not in self._declared

    def _read(self) -> Iterator[Leaf]:
        found = fake_attributes.leaves(self._fake) if self._is_read() else ()
        return (each for each in found if each.path[0] in self._attributes)


def _keys_of(path: tuple[str, ...]) -> str:
    """It stands among the columns for the keys of an attribute's entries."""
    return f"the keys of {path[0]}"


def _spelt(path: tuple[str, ...]) -> str:
    return path[0] + "".join(f"[{each}]" for each in path[1:] if each != ITEM)


def _is_its_own(leaf: Leaf, before: Counter[Leaf], arguments: Json, numbers: Set[str]) -> bool:
    """`numbers` are the runs of digits in the arguments."""
    if type(leaf.value) not in (int, float):
        return _has_other(str(leaf.value), numbers)
    is_counting = len(leaf.path) == 1 and Leaf(leaf.path, leaf.value - 1) in before
    given = {str(each.value) for each in fake_attributes.leaves(arguments)}
    return is_counting or given.isdisjoint((str(leaf.value), f"{leaf.value:g}"))


def _has_other(text: str, numbers: Set[str]) -> bool:
    return not numbers >= set(_DIGITS.findall(text))
