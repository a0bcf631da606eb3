"""A backend that marks each copy of a sensitive value, in the object that it is written to.

It stands below the record, since the marks are Wakeline's own doing.
"""

from functools import partial
from typing import Any

from msgspec.structs import replace

from wakeline._internal.calls.calls import KUBERNETES, Call
from wakeline._internal.objects.documents import Json, field_of, patched
from wakeline._internal.objects.identity import SHAPE
from wakeline._internal.secrets import secret_copies
from wakeline._internal.secrets.redaction import Redactor
from wakeline_reconciler.execution.live_backend import LiveBackend
from wakeline_reconciler.execution.recording import SensitivePlaces


class Marking:
    def __init__(self, backend: LiveBackend, redactor: Redactor, declared: SensitivePlaces) -> None:
        self._backend = backend
        self._redactor = redactor
        self._declared = declared
        self._of_own_object: frozenset[str] = frozenset()

    def note_own_values(self, values: frozenset[str]) -> None:
        """The watcher finds the object's own sensitive values wherever they stand in it."""
        self._of_own_object = values

    async def perform(self, call: Call) -> Any:
        if call.target != KUBERNETES or not self._redactor.used:
            return await self._backend.perform(call)
        if call.wanted:
            return self._outdated_if_unmarked(call, call.wanted, await self._backend.perform(call))
        if call.effect and self._backend.writes_own_object(call):
            marks = self._marks(call, call.arguments["patch"], self._of_own_object)
            self._backend.wanted_annotations |= marks
        elif call.operation in ("create", "apply", "patch"):
            part = "patch" if call.operation == "patch" else "body"
            if marks := self._marks(call, written := call.arguments[part]):
                metadata = written.get("metadata") or {}
                metadata = metadata | {"annotations": (metadata.get("annotations") or {}) | marks}
                call = replace(
                    call, arguments=call.arguments | {part: written | {"metadata": metadata}}
                )
        return await self._backend.perform(call)

    def _marks(
        self, call: Call, written: Json, spared: frozenset[str] = frozenset()
    ) -> dict[str, str]:
        paths = self._declared.in_resource(call.arguments["resource"])
        undeclared = self._redactor.hide(written, paths)
        return secret_copies.annotations(
            undeclared, partial(self._redactor.is_copied_in, spared=spared)
        )

    def _outdated_if_unmarked(self, call: Call, wanted: Json, existing: Json | None) -> Json | None:
        """So that `ensure` applies again, though the values are there already."""
        present = field_of(existing, "metadata", "annotations") or {}
        if existing and SHAPE in present and not self._marks(call, wanted).keys() <= present.keys():
            return patched(existing, {"metadata": {"annotations": {SHAPE: ""}}})
        return existing
