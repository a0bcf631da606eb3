"""A backend that answers from one journal record, and notes where the controller strays from it."""

import asyncio
import inspect
from collections.abc import Collection
from pathlib import Path
from typing import Any

from wakeline._internal.calls.calls import KUBERNETES, Call, Interruption
from wakeline._internal.encoding import rules
from wakeline._internal.objects.documents import Json, patched
from wakeline.replay import diffs
from wakeline.replay.computed_entries import ComputedEntries
from wakeline.replay.rebuilt_errors import rebuilt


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
        self._reads: list[Json] = []
        self._used: list[Json] = []
        self.computed = ComputedEntries(record)
        latest = record["object"] or {}
        for entry in record["calls"]:
            if "delta" in entry:
                latest = patched(latest, entry["delta"])
                entry = entry | {"result": latest}
            (self._effects if entry["effect"] else self._reads).append(entry)

    async def perform(self, call: Call) -> Any:
        entry = self._next_effect(call) if call.effect else self._matching_read(call)
        if "error" in entry:
            raise rebuilt(entry["error"])
        if "result" not in entry:
            await asyncio.Future()  # The deadline cut it off then, and will again.
        if call.wanted and self.computed.has_any and not self._applies_later(call):
            self.computed.learn(entry["result"], call.wanted)  # `ensure` found them equal.
        return self.computed.filled_in(entry["result"])

    def finish(self) -> None:
        self.differences += (f"no longer calls {_shown(each)}" for each in self._effects)

    def _applies_later(self, read: Call) -> bool:
        return any(_applies(each, read) for each in self._effects)

    def _next_effect(self, call: Call) -> Json:
        names = [each["call"] for each in self._effects]
        if (name := call.name) not in names:
            now = _shown({"call": name, "arguments": call.arguments})
            self.differences.append(f"now calls {now}{self._place()}")
            raise OffTheRecord
        if index := names.index(name):
            self.differences.append(f"calls {name} before, or without, {names[0]}{self._place()}")
        entry = self._effects.pop(index)
        self.computed.learn(entry["arguments"].get("body"), call.arguments.get("body"))
        recorded = self.computed.filled_in(entry["arguments"])
        if changed := diffs.lines(recorded, _arguments(call, recorded)):
            self.differences.append(f"calls {name} differently{self._place()}")
            self.differences += (f"  {each}" for each in changed)
        return entry

    def _matching_read(self, call: Call) -> Json:
        """By its arguments, in any order. A read that is repeated gets its last answer again."""
        name = call.name

        def is_same(entry: Json) -> bool:
            if entry["call"] != name:
                return False
            recorded = self.computed.filled_in(entry["arguments"])
            return bool(recorded == _arguments(call, recorded))

        for index, entry in enumerate(self._reads):
            if is_same(entry):
                self._used.append(self._reads.pop(index))
                return entry
        for entry in reversed(self._used):
            if is_same(entry):
                return entry
        read = _shown({"call": name, "arguments": call.arguments})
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


def _arguments(call: Call, recorded: Json) -> Json:
    """Without the optional fields that a driver's types have gained since the record was made."""
    if call.target == KUBERNETES or rules.in_force.get() == rules.CURRENT:
        return call.arguments
    return {
        name: {k: v for k, v in value.items() if v is not None or k in recorded[name]}
        if isinstance(value, dict) and isinstance(recorded.get(name), dict)
        else value
        for name, value in call.arguments.items()
    }


def _applies(effect: Json, read: Call) -> bool:
    """Whether it is the apply of the object that is being read."""
    is_there = read.arguments.items() <= effect["arguments"].items()
    return bool(is_there and effect["call"] == "kubernetes.apply")


def _shown(entry: Json) -> str:
    return f"{entry['call']} {diffs.show(entry['arguments'])}"
