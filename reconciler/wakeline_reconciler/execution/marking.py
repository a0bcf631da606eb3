"""Marking each copy of a sensitive value, in the object that it is written to.

It stands below the record, since the marks are Wakeline's own doing.
"""

from collections.abc import Awaitable
from functools import partial
from http import HTTPStatus
from typing import Any, assert_never

from msgspec.structs import replace

from wakeline._internal.calls.backend import Request
from wakeline._internal.calls.kubernetes import (
    Apply,
    Create,
    CreateSubresource,
    Delete,
    Get,
    Patch,
    PatchStatus,
    PatchSubresource,
    Write,
)
from wakeline._internal.objects.documents import Json, field_of, patched
from wakeline._internal.objects.identity import SHAPE
from wakeline._internal.secrets import secret_copies
from wakeline._internal.secrets.redaction import Redactor
from wakeline.errors import ApiError, ReconcileError
from wakeline_reconciler.execution.live_backend import LiveBackend
from wakeline_reconciler.execution.sensitive_places import SensitivePlaces


class Marking:
    def __init__(self, backend: LiveBackend, redactor: Redactor, declared: SensitivePlaces) -> None:
        self._backend = backend
        self._redactor = redactor
        self._declared = declared
        self._of_own_object: frozenset[str] = frozenset()

    def note_own_values(self, values: frozenset[str]) -> None:
        """The watcher finds the object's own sensitive values wherever they stand in it."""
        self._of_own_object = values

    def send(self, request: Request) -> Awaitable[Any]:
        return self._send_marked(request) if self._redactor.used else self._backend.send(request)

    async def _send_marked(self, request: Request) -> Any:
        if isinstance(request, Get) and request.wanted:
            existing = await self._backend.send(request)
            return self._outdated_if_unmarked(request.resource, request.wanted, existing)
        if isinstance(request, Write):
            request = await self._with_marks(request)
        return await self._backend.send(request)

    async def _with_marks(self, request: Write) -> Write:
        match request:
            case Patch() | PatchStatus() if self._backend.writes_own_object(request):
                marks = self.marks(request.resource, request.patch, self._of_own_object)
                self._backend.wanted_annotations |= marks
                return request
            case Patch():
                return replace(request, patch=self._marked(request.resource, request.patch))
            case Create() | Apply():
                return replace(request, body=self._marked(request.resource, request.body))
            case PatchStatus() | PatchSubresource():
                return await self._after_marking(request)
            case Delete() | CreateSubresource():  # The object keeps nothing of these.
                return request
            case _:
                assert_never(request)

    async def _after_marking(self, request: PatchStatus | PatchSubresource) -> Write:
        """A subresource takes no annotations, so those are written first."""
        if not (marks := self.marks(request.resource, request.patch)):
            return request
        names = request.patch["metadata"]
        condition = {name: names[name] for name in ("uid", "resourceVersion") if name in names}
        marking = Patch(*request.place, {"metadata": condition | {"annotations": marks}})
        try:
            marked = await self._backend.send(marking)
        except ApiError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            raise ReconcileError(
                f"a sensitive value is copied to {request.name}, which must first be annotated "
                "so that the log hides it: add its kind to writes= in Controller()",
                reason="UndeclaredKind",
            ) from None
        if "resourceVersion" not in names:
            return request
        version = {"resourceVersion": marked["metadata"]["resourceVersion"]}
        return replace(request, patch=request.patch | {"metadata": names | version})

    def _marked(self, resource: str, written: Json) -> Json:
        if not (marks := self.marks(resource, written)):
            return written
        metadata = written.get("metadata") or {}
        annotations = (metadata.get("annotations") or {}) | marks
        return written | {"metadata": metadata | {"annotations": annotations}}

    def marks(
        self, resource: str, written: Json, spared: frozenset[str] = frozenset()
    ) -> dict[str, str]:
        undeclared = self._redactor.hide(written, self._declared.in_resource(resource))
        if self._redactor.confidential() <= spared:
            return {}
        return secret_copies.annotations(
            undeclared, partial(self._redactor.is_copied_in, spared=spared)
        )

    def _outdated_if_unmarked(
        self, resource: str, wanted: Json, existing: Json | None
    ) -> Json | None:
        """So that `ensure` applies again, though the values are there already."""
        present = field_of(existing, "metadata", "annotations") or {}
        if existing and SHAPE in present and self.marks(resource, wanted).keys() - present.keys():
            return patched(existing, {"metadata": {"annotations": {SHAPE: ""}}})
        return existing
