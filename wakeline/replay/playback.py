"""A backend that answers from one journal record, and notes where the controller strays from it.

Effects must come in their recorded order. Reads may move, repeat or go. An `ensure` or a `prune`
that had nothing to do may move, and must still be called.
"""

import asyncio
import inspect
from collections.abc import Collection
from pathlib import Path
from typing import Any

from wakeline._internal.calls.backend import Call, Interruption
from wakeline._internal.calls.intents import CreateObject, Ensure, ListChildren, Prune, Save
from wakeline._internal.objects.documents import Json, patched, same
from wakeline.replay import diffs
from wakeline.replay.computed_entries import ComputedEntries
from wakeline.replay.rebuilt_errors import rebuilt

_MAY_WRITE = (Ensure.title, CreateObject.title, Prune.title)
_SAVES = (Save.OBJECT, Save.STATUS)
_A_TURN = 0.001
"""Seconds on the virtual clock, which pass only once every other task is waiting."""


class OffTheRecord(Interruption):
    """The record has no answer."""


class Playback:
    def __init__(self, record: Json, files: Collection[str]) -> None:
        """`files` hold the controller's code, so that a difference can name its line."""
        self._files = files
        self.differences: list[str] = []
        self.unanswered: str | None = None
        self.error: str | None = None
        """Of the replayed reconcile, even if its report then left the record."""
        self._effects: list[Json] = []
        self._idle: list[Json] = []
        """The calls that would have written, had there been a need."""
        self._reads: list[Json] = []
        self._used: list[Json] = []
        self.computed = ComputedEntries(record)
        latest = record["object"] or {}
        for entry in record["calls"]:
            if "delta" in entry:
                latest = patched(latest, entry["delta"])
                entry = entry | {"result": latest}
            if entry["effect"] or entry["call"] in _SAVES:
                self._effects.append(entry)
            else:
                (self._idle if entry["call"] in _MAY_WRITE else self._reads).append(entry)

    async def perform(self, call: Call) -> Any:
        if isinstance(call, Save) and not call.changes:
            return await self._answer(self._wakelines_own_save())
        if isinstance(call, ListChildren):
            return await self._answer(self._matching_read(call))
        if isinstance(call, Save | Ensure | CreateObject | Prune) or call.effect:
            return await self._answer(await self._matching_effect(call))
        return await self._answer(self._matching_read(call))

    def finish(self) -> None:
        left = (each for each in (*self._effects, *self._idle) if not self._is_wakelines_own(each))
        self.differences += (f"no longer calls {_shown(each)}" for each in left)

    async def _answer(self, entry: Json) -> Any:
        if "error" in entry:
            raise rebuilt(entry["error"])
        if "result" not in entry:
            await asyncio.Future()  # The deadline cut it off then, and will again.
        return self.computed.filled_in(entry["result"])

    def _is_wakelines_own(self, entry: Json) -> bool:
        """Such a write is not the controller's doing, so it may come or go."""
        return entry["call"] in _SAVES and not entry["arguments"].get("changes")

    def _wakelines_own_save(self) -> Json:
        if self._effects and self._is_wakelines_own(self._effects[0]):
            return self._effects.pop(0)
        return {"result": None}

    def _compared(self, entry: Json, call: Call) -> tuple[Json, Json]:
        """The recorded arguments, and today's."""
        recorded, arguments = entry["arguments"], call.arguments
        if self.computed.has_any and object_in(recorded) == object_in(arguments):
            self.computed.learn(recorded.get("body"), arguments.get("body"))
        return self.computed.filled_in(recorded), arguments

    def _is_same(self, entry: Json, call: Call) -> bool:
        return entry["call"] == call.title and same(*self._compared(entry, call))

    async def _matching_effect(self, call: Call) -> Json:
        if self._effects and self._is_same(self._effects[0], call):
            return self._effects.pop(0)
        for place, entry in enumerate(self._idle):
            if self._is_same(entry, call):
                return self._idle.pop(place)
        exact = next((each for each in self._effects if self._is_same(each, call)), None)
        if exact:
            await self._wait_for_the_turn_of(exact)
        entry = exact if exact and self._index(exact) is not None else self._most_like(call)
        if (index := self._index(entry)) is None:
            self._idle.remove(entry)
        else:
            self._take_effect(index, call)
        if changed := diffs.lines(*self._compared(entry, call)):
            self.differences.append(f"calls {call.title} differently{self._place()}")
            self.differences += (f"  {each}" for each in changed)
        return entry

    def _take_effect(self, index: int, call: Call) -> None:
        passed = (each for each in self._effects[:index] if not self._is_wakelines_own(each))
        if first := next(passed, None):
            self.differences.append(
                f"calls {call.title} before, or without, {first['call']}{self._place()}"
            )
        del self._effects[index]

    async def _wait_for_the_turn_of(self, entry: Json) -> None:
        """The calls before it may be another task's, whose answers came sooner at the time."""
        left = None
        while self._index(entry) and left != len(self._effects):
            left = len(self._effects)
            await asyncio.sleep(_A_TURN)

    def _index(self, entry: Json) -> int | None:
        return next((n for n, each in enumerate(self._effects) if each is entry), None)

    def _most_like(self, call: Call) -> Json:
        """The next recorded call of that name, and if possible about the same object."""
        namesakes = [each for each in (*self._effects, *self._idle) if each["call"] == call.title]
        if not namesakes:
            now = _shown({"call": call.title, "arguments": call.arguments})
            self.differences.append(f"now calls {now}{self._place()}")
            raise OffTheRecord
        about = object_in(call.arguments)
        return next((x for x in namesakes if object_in(x["arguments"]) == about), namesakes[0])

    def _matching_read(self, call: Call) -> Json:
        """By its arguments, in any order. A read that is repeated gets its last answer again."""
        for index, entry in enumerate(self._reads):
            if self._is_same(entry, call):
                self._used.append(self._reads.pop(index))
                return entry
        for entry in reversed(self._used):
            if self._is_same(entry, call):
                return entry
        read = _shown({"call": call.title, "arguments": call.arguments})
        self.unanswered = f"reads {read}, which was never recorded{self._place()}"
        raise OffTheRecord

    def _place(self) -> str:
        """The innermost line of the controller's own, which may be in a module beside it."""
        frame, folders = inspect.currentframe(), {Path(each).parent for each in self._files}
        while frame and Path(frame.f_code.co_filename).parent not in folders:
            frame = frame.f_back
        if frame is None:
            return ""
        return f" ({Path(frame.f_code.co_filename).name}:{frame.f_lineno}, {frame.f_code.co_name})"


def object_in(arguments: Json) -> list[object]:
    return [arguments.get(name) for name in ("resource", "namespace", "name")]


def _shown(entry: Json) -> str:
    return f"{entry['call']} {diffs.show(entry['arguments'])}"
