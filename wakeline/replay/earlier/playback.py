"""Answering today's requests from those of an earlier release, and comparing the code's part."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from wakeline._internal.calls.backend import Call, Request
from wakeline._internal.calls.intents import Intent, Save
from wakeline._internal.calls.kubernetes import Apply, Create, Get, ListObjects, Patch, PatchStatus
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.models.decoding import decode
from wakeline._internal.objects.documents import Json, field_of, patched, same, without_nulls
from wakeline._internal.objects.identity import SHAPE
from wakeline._internal.reconciling import children, conditions
from wakeline._internal.reconciling.fulfilment import fulfil
from wakeline._internal.reconciling.scope import Scope
from wakeline.controller import Controller
from wakeline.replay.earlier.records import rules_of
from wakeline.replay.playback import Playback
from wakeline.resource import Resource

_BACKUPS = "cloudnative.tw/v1alpha1/virtualmachinebackups"
"""No release that made such records had the kind."""
_ALL_OURS: list[Json] = [{"fieldsV1": {}}]
"""For a read without `managedFields`. `ensure` then compares the values alone, as it did."""


class PruningAtOnce(Scope):
    async def prune_later(self, resources: list[str]) -> None:
        await super().prune_later(resources)
        await self.prune()

    def note_failure(self, what: str) -> None:
        """`prune` went ahead whatever had failed."""


class EarlierPlayback(Playback):
    def __init__(self, record: Json, files: Collection[str], controller: Controller[Any]) -> None:
        super().__init__(record, files)
        self._controller = controller
        self._rules = rules_of(record)
        self._latest: Json = record["object"] or {}
        self._asks_for_requests = any(map(self._lists_requests, record["calls"]))

    async def perform(self, call: Call) -> Any:
        if isinstance(call, Save):
            return await self._save(call.request)
        return await (fulfil(call, self._send) if isinstance(call, Intent) else self._send(call))

    async def _send(self, request: Request) -> Any:
        if isinstance(request, Get) and request.by:
            return await self._read_a_child(request)
        if isinstance(request, ListObjects) and request.resource in self._request_kinds:
            return await self._list_requests(request)
        return await super().perform(request)

    async def _save(self, request: Patch | PatchStatus | None) -> Any:
        """Either release may have had something of its own to write, and the other not."""
        if request is None:
            return None
        is_next = self._effects and self._is_same(self._effects[0], request)
        if not is_next and self._changes_nothing(request.patch):
            return None
        self._latest = written = await super().perform(request)
        return written

    async def _read_a_child(self, request: Get) -> Any:
        entry = self._matching_read(request)
        if request.wanted and not entry.get("isOutdated"):  # `ensure` found them equal.
            self.computed.learn(entry.get("result"), request.wanted)
        if (found := await self._answer(entry)) is None:
            return None
        ours: Json = {"managedFields": found["metadata"].get("managedFields", _ALL_OURS)}
        if request.wanted and entry.get("isOutdated"):
            ours |= {"annotations": {SHAPE: ""}}
        elif request.wanted and self._is_as_wanted(found, request.wanted):
            wanted = request.wanted["metadata"]
            ours |= {"annotations": {SHAPE: wanted["annotations"][SHAPE]}}
            ours |= {"ownerReferences": wanted.get("ownerReferences")}
        return patched(found, {"metadata": ours})

    def _is_as_wanted(self, found: Json, wanted: Json) -> bool:
        """Whether it may differ in Wakeline's own marks, which were otherwise under rules 1."""
        holder, owner = children.controller_of(found), children.controller_of(wanted)
        return self._rules == 1 and field_of(holder, "uid") == field_of(owner, "uid")

    async def _list_requests(self, request: ListObjects) -> Any:
        """The VM controller made no such list, or did without a CRD or a right that was missing."""
        if not self._asks_for_requests or request.resource == _BACKUPS:
            return []
        if not any(self._is_same(each, request) for each in (*self._reads, *self._used)):
            was_refused = any("error" in x and self._lists_requests(x) for x in self._used)
            if was_refused:
                return []
        entry = self._matching_read(request)
        if field_of(entry, "error", "with", "status") in (403, 404):
            return []
        return await self._answer(entry)

    @property
    def _request_kinds(self) -> set[str]:
        return {each.__kind__.path for each in self._controller.requests}

    def _lists_requests(self, entry: Json) -> bool:
        is_list = entry["call"] == ListObjects.title
        return is_list and entry["arguments"].get("resource") in self._request_kinds

    def _is_wakelines_own(self, entry: Json) -> bool:
        patch = entry["arguments"].get("patch")
        is_status = entry["call"] == PatchStatus.title and self._is_of_own_object(patch)
        return is_status and self._changes_nothing(patch)

    def _is_of_own_object(self, patch: Any) -> bool:
        uid = field_of(patch, "metadata", "uid")
        return uid is not None and uid == field_of(self._latest, "metadata", "uid")

    def _changes_nothing(self, patch: Json) -> bool:
        return same(*self._codes_parts(self._latest, patched(self._latest, patch)))

    def _compared(self, entry: Json, call: Call) -> tuple[Json, Json]:
        recorded, arguments = super()._compared(entry, call)
        match call:
            case ServiceCall():
                return recorded, _without_new_fields(arguments, recorded)
            case Get() if "by" not in recorded and self._rules == 1:
                return recorded, {k: v for k, v in arguments.items() if k != "by"}
            case Apply() | Create() if isinstance(recorded.get("body"), dict):
                kind = self._controller.resources[call.resource]
                return (
                    recorded | {"body": _codes_part_of_a_child(kind, recorded["body"])},
                    arguments | {"body": _codes_part_of_a_child(kind, call.body)},
                )
            case Patch() | PatchStatus() if self._is_of_own_object(recorded.get("patch")):
                then, now = (patched(self._latest, x) for x in (recorded["patch"], call.patch))
                then, now = self._codes_parts(then, now)
                return recorded | {"patch": then}, arguments | {"patch": now}
        return recorded, arguments

    def _codes_parts(self, *documents: Json) -> list[Json]:
        """Of states of the object under reconcile, without what Wakeline writes into a status."""
        parts = [_respelt(self._controller.resource, each) for each in documents]
        statuses = [each["status"] for each in parts if isinstance(each.get("status"), dict)]
        lists = [x["conditions"] for x in statuses if isinstance(x.get("conditions"), list)]
        # Wakeline's report of a failure takes the place of the controller's own Ready condition.
        ours = {x["type"] for each in lists for x in each if conditions.tells_of_a_failure(x)}
        for each in lists:
            each[:] = [x for x in each if field_of(x, "type") not in ours]
        for each in statuses:
            each.pop("observedGeneration", None)
        for each in parts:
            each["metadata"].pop("resourceVersion", None)
        return parts


def _respelt(kind: type[Resource], document: Json) -> Json:
    """A copy, in today's spellings and with today's defaults."""
    with suppress(Exception):  # A model's own validator can raise anything.
        document = decode(kind, document).to_document()
    copied: Json = without_nulls(document)
    return copied


def _codes_part_of_a_child(kind: type[Resource], body: Json) -> Json:
    part = _respelt(kind, body)
    metadata = part.get("metadata", {})
    metadata.get("annotations", {}).pop(SHAPE, None)
    for reference in metadata.get("ownerReferences", ()):
        reference.pop("blockOwnerDeletion", None)
    return part


def _without_new_fields(value: Any, recorded: Any) -> Any:
    """The optional ones that our own types have gained since the record was made."""
    if isinstance(value, dict) and isinstance(recorded, dict):
        return {
            name: _without_new_fields(each, recorded.get(name))
            for name, each in value.items()
            if each is not None or name in recorded
        }
    if isinstance(value, list) and isinstance(recorded, list) and len(value) == len(recorded):
        return list(map(_without_new_fields, value, recorded))
    return value
