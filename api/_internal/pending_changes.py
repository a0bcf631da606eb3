"""The object under reconcile: a typed copy to change, and the writes that its changes need."""

from contextlib import suppress
from functools import cache
from typing import Any, Generic, TypeVar, cast

from pydantic import BaseModel, TypeAdapter, ValidationError

from wakeline._internal import calls, claims, declarations, parts, rules, statuses
from wakeline._internal.documents import Json, clone, field_of, merge_patch, sendable
from wakeline._internal.redaction import Redactor
from wakeline.errors import ApiError, Conflict, describe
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
            self._take(decode(self._resource, self._document))
        except Exception as error:  # A model's own validator can raise anything.
            self.problem = explain(error)
            self._take(_salvage(self._resource, self._document))

    def _take(self, decoded: R) -> None:
        self.object, self._saved = decoded, decoded.to_document()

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
        self._saved["metadata"] = saved = dict(self._saved["metadata"])
        saved["resourceVersion"] = written["resourceVersion"]
        if "generation" in written:
            saved["generation"] = written["generation"]


def decode(resource: type[R], document: Json) -> R:
    document = clone(document)  # The fields that a model does not know would be shared.
    if annotations := field_of(document, "metadata", "annotations"):
        document["metadata"]["annotations"] = claims.without_claims(annotations)
    has_status = "status" in resource.model_fields
    if has_status and resource.__fills_status__ and document.get("status") is None:
        document["status"] = {}
    elif not (resource.__fills_status__ or document.get("status")):
        document.pop("status", None)
    return resource.model_validate(document, context=parts.FROM_KUBERNETES)


def _salvage(resource: type[R], document: Json) -> R:
    """Every top-level part that fits, so that a bad object can be reported on, and deleted."""
    fitting = {}
    for name, field in resource.model_fields.items():
        candidates: list[Any] = [document.get(field.alias or name), {}]
        for candidate in candidates:
            with suppress(Exception):
                adapter = _adapter(resource, name)
                adapter.dump_python(part := adapter.validate_python(candidate), mode="json")
                fitting[name] = part
                break
    return cast(R, resource.model_construct(**fitting))


@cache
def _adapter(resource: type[Resource], field: str) -> TypeAdapter[Any]:
    return TypeAdapter(resource.model_fields[field].rebuild_annotation())


def explain(error: BaseException) -> str:
    if not isinstance(error, ValidationError):
        return describe(error)
    return "; ".join(
        f"{'.'.join(map(str, each['loc']))}: {each['msg'].removeprefix('Value error, ')}"
        for each in error.errors()[:3]
    )
