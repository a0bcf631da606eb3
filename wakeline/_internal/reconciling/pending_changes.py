"""The object under reconcile: a typed copy to change, and the writes that its changes need."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from pydantic import BaseModel

from wakeline._internal.calls import calls
from wakeline._internal.encoding import rules
from wakeline._internal.models import rebasing
from wakeline._internal.models.decoding import decode_to_act_on, explain, salvage
from wakeline._internal.objects import claims
from wakeline._internal.objects.documents import Json, field_of, merge_patch, sendable
from wakeline._internal.reconciling import statuses
from wakeline._internal.secrets import declarations
from wakeline._internal.secrets.redaction import Redactor
from wakeline.errors import ApiError, Conflict
from wakeline.resource import Resource, Status

R = TypeVar("R", bound=Resource)


class PendingChanges(Generic[R]):
    def __init__(
        self,
        resource: type[R],
        document: Json,
        backend: calls.Backend,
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
        return self._dump(observed=False) != self._saved

    async def save(self, *, observed: bool = False) -> None:
        """Write what changed, if anything. `observed` adds that this generation was acted on."""
        current = self._dump(observed)
        patch = merge_patch(self._saved, current)
        if others := {name: part for name, part in patch.items() if name != "status"}:
            await self._write("patch", others, current)
            current = self._dump(observed)  # The write may have moved the generation.
            patch = merge_patch(self._saved, current)
        if status := self._status_part(patch, current):
            await self._write("patch_status", status, current)

    async def set_finalizers(self, finalizers: list[str]) -> None:
        change = {"finalizers": list(finalizers)}
        intended = {"metadata": self._saved["metadata"] | change}
        await self._write("patch", {"metadata": change}, intended)
        self.object.metadata.finalizers = finalizers

    def _dump(self, observed: bool) -> Json:
        if observed and isinstance(status := getattr(self.object, "status", None), Status):
            status.observed_generation = self.object.metadata.generation
        document: Json = self.object.to_document()
        if self._redactor and self._redactor.used and "status" in document:
            declared = declarations.below(declarations.paths_of(self._resource), "status")
            document["status"] = self._redactor.scrub_news(
                document["status"], self._saved.get("status"), declared, is_report=self.is_report
            )
        return document

    def _status_part(self, patch: Json, current: Json) -> Json:
        status = getattr(self.object, "status", None)
        if isinstance(status, BaseModel) and not rules.are_first():
            stored = self._document.get("status") or {}
            if part := statuses.completed(
                patch.get("status", {}), status, current["status"], stored
            ):
                return {"status": part}
        return {"status": patch["status"]} if "status" in patch else {}

    async def _write(self, operation: str, patch: Json, intended: Json) -> None:
        known = self._document["metadata"]
        condition = {"uid": known["uid"], "resourceVersion": known["resourceVersion"]}
        patch = rebasing.with_rebased_lists(
            patch, self._document, self._saved, self._layout, self.object
        )
        call = calls.write(
            operation,
            resource=self._resource.__kind__.path,
            namespace=known.get("namespace", ""),
            name=known["name"],
            patch=sendable({**patch, "metadata": patch.get("metadata", {}) | condition}),
        )
        try:
            self._document = await self._backend.perform(call)
        except ApiError as error:
            if error.status == 404:
                raise Conflict("the object is gone") from error
            raise
        written = self._document["metadata"]
        metadata = self.object.metadata
        metadata.resource_version = written["resourceVersion"]
        if metadata.generation != written.get("generation"):
            metadata.generation = written.get("generation")
        for name in patch:
            self._saved[name] = intended.get(name)
        self._note_layout(patch)
        self._saved["metadata"] = saved = dict(self._saved["metadata"])
        saved["resourceVersion"] = written["resourceVersion"]
        if "generation" in written:
            saved["generation"] = written["generation"]
