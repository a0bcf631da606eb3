"""The object under reconcile: a typed copy to change, and the writes that its changes need."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from pydantic import BaseModel

from wakeline._internal.calls.backend import Backend
from wakeline._internal.calls.intents import Save
from wakeline._internal.calls.kubernetes import Patch, PatchStatus
from wakeline._internal.models import rebasing
from wakeline._internal.models.decoding import decode_to_act_on, explain, salvage
from wakeline._internal.objects import claims
from wakeline._internal.objects.documents import Json, field_of, merge_patch, precondition, sendable
from wakeline._internal.reconciling import statuses
from wakeline._internal.secrets import declarations
from wakeline._internal.secrets.redaction import Redactor
from wakeline.errors import ApiError, Conflict
from wakeline.resource import Resource, Status

R = TypeVar("R", bound=Resource)

_OBSERVED = "observedGeneration"


class PendingChanges(Generic[R]):
    def __init__(
        self,
        resource: type[R],
        document: Json,
        backend: Backend,
        redactor: Redactor | None = None,
    ) -> None:
        self._resource, self._backend, self._redactor = resource, backend, redactor
        self.is_report = False
        """The changes from now on tell of a failure."""
        self._document = document
        self.problem: str | None = None
        """Why the document does not fit the model. The parts that do not fit are then unset."""
        self.discard_changes()

    def discard_changes(self) -> None:
        try:
            self._take(decode_to_act_on(self._resource, self._document))
        except Exception as error:  # A model's own validator can raise anything.
            self.problem = explain(error)
            self._take(salvage(self._resource, self._document))

    def _take(self, decoded: R) -> None:
        self.object, self._saved = decoded, decoded.to_document()
        self._unamended: Json | None = None
        """The object as the controller left it, if Wakeline has changed it since."""
        self._layout: Json = {}
        self._note_layout(self._saved)

    def _note_layout(self, names: Iterable[str]) -> None:
        parts = {x: self._saved[x] for x in names if x != "metadata" and x in self._saved}
        found = rebasing.layout(self.object, self._document, parts)
        self._layout |= found if isinstance(found, dict) else {}

    @property
    def controllers(self) -> set[str]:
        """Those that have acted on the object."""
        return claims.controllers_of(self._document)

    @property
    def stored_conditions(self) -> list[Json]:
        listed = field_of(self._document, "status", "conditions")
        return [x for x in listed if isinstance(x, dict)] if isinstance(listed, list) else []

    @property
    def changed(self) -> bool:
        return self._dump() != self._saved

    def begin_amending(self) -> None:
        """The changes from here to the next save are Wakeline's own, and not the controller's."""
        self._unamended = self._unamended or self._dump()

    async def save(self) -> None:
        """Write what the controller has changed so far, if anything."""
        await self._save(observed=False, is_last=False)

    async def save_at_the_end(self, *, observed: bool) -> None:
        """`observed` adds that this generation was acted on."""
        await self._save(observed=observed, is_last=True)

    async def set_finalizers(self, finalizers: list[str]) -> None:
        patch = {"metadata": {"finalizers": list(finalizers)}}
        intended = {"metadata": self._saved["metadata"] | patch["metadata"]}
        await self._write(Save(Save.OBJECT, patch, self._request(Patch, patch)), patch, intended)
        self.object.metadata.finalizers = finalizers

    async def _save(self, *, observed: bool, is_last: bool) -> None:
        current, unamended, self._unamended = self._dump(), self._unamended, None
        patch = merge_patch(self._saved, unamended or current)
        if others := {name: part for name, part in patch.items() if name != "status"}:
            save = Save(Save.OBJECT, sendable(others), self._request(Patch, others))
            await self._write(save, others, current)
        changes = self._status_changes(patch, unamended or current)
        if unamended:
            patch = merge_patch(_status_of(self._saved), _status_of(current))
        if observed:  # Only now, since the write above may have moved the generation.
            patch = self._observe(current, patch)
        patch = self._with_defaults(_status_of(patch), current, is_wanted=bool(changes))
        # The last one is a call even if it is empty. Whether Wakeline has something of its own to
        # write may differ in a replay, which must still meet the error that this write met.
        if patch or is_last:
            request = self._request(PatchStatus, patch) if patch else None
            await self._write(Save(Save.STATUS, sendable(changes), request), patch, current)

    def _dump(self) -> Json:
        document: Json = self.object.to_document()
        if self._redactor and self._redactor.used and "status" in document:
            declared = declarations.below(declarations.paths_of(self._resource), "status")
            document["status"] = self._redactor.scrub_news(
                document["status"], self._saved.get("status"), declared, is_report=self.is_report
            )
        return document

    def _observe(self, current: Json, patch: Json) -> Json:
        """Set `observedGeneration` in the object and in `current`. Returns the patch with it."""
        status, generation = getattr(self.object, "status", None), self.object.metadata.generation
        if not isinstance(status, Status) or generation is None:
            return patch
        status.observed_generation = generation
        current["status"] = current["status"] | {_OBSERVED: generation}
        changes = {**patch.get("status", {}), _OBSERVED: generation}
        if field_of(self._saved, "status", _OBSERVED) == generation:
            del changes[_OBSERVED]
        return {"status": changes} if changes else {}

    def _status_changes(self, patch: Json, dumped: Json) -> Json:
        status = getattr(self.object, "status", None)
        if not isinstance(status, BaseModel):
            return _status_of(patch)
        changes = statuses.with_set_fields(
            patch.get("status", {}), status, dumped["status"], self._stored_status
        )
        return {"status": changes} if changes else {}

    def _with_defaults(self, patch: Json, current: Json, *, is_wanted: bool) -> Json:
        status = getattr(self.object, "status", None)
        if not (isinstance(status, BaseModel) and (patch or is_wanted)):
            return patch
        completed = statuses.with_defaults(
            patch.get("status", {}), status, current["status"], self._stored_status
        )
        return {"status": completed} if completed else {}

    @property
    def _stored_status(self) -> Json:
        return self._document.get("status") or {}

    def _request(self, verb: type[Patch | PatchStatus], patch: Json) -> Patch | PatchStatus:
        known, condition = self._document["metadata"], precondition(self._document)
        patch = rebasing.with_rebased_lists(
            patch, self._document, self._saved, self._layout, self.object
        )
        conditional = sendable({**patch, "metadata": patch.get("metadata", {}) | condition})
        return verb(
            self._resource.__kind__.path, known.get("namespace", ""), known["name"], conditional
        )

    async def _write(self, save: Save, parts: Iterable[str], intended: Json) -> None:
        """`parts` are the top-level fields that it brings to their `intended` state."""
        try:
            self._document = await self._backend.perform(save) or self._document
        except ApiError as error:
            if error.status == 404:
                raise Conflict("the object is gone") from error
            raise
        written = self._document["metadata"]
        metadata = self.object.metadata
        metadata.resource_version = written["resourceVersion"]
        if metadata.generation != written.get("generation"):
            metadata.generation = written.get("generation")
        for name in parts:
            self._saved[name] = intended.get(name)
        self._note_layout(parts)
        self._saved["metadata"] = saved = dict(self._saved["metadata"])
        saved["resourceVersion"] = written["resourceVersion"]
        if "generation" in written:
            saved["generation"] = written["generation"]


def _status_of(document: Json) -> Json:
    return {"status": document["status"]} if "status" in document else {}
