"""`wakeline hand-back`: leaving a controller's objects as the earlier operator expects them."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any, NamedTuple

import orjson

from wakeline._internal.objects import claims, managed_fields
from wakeline._internal.objects.bookkeeping import APPLIER
from wakeline._internal.objects.documents import LAST_APPLIED, LAST_HANDLED, Json, precondition
from wakeline._internal.objects.identity import SHAPE, Key, Kind
from wakeline._internal.reconciling import children, conditions
from wakeline.controller import Controller
from wakeline.errors import ApiError, Conflict, SetupError
from wakeline.kube.cluster import as_seen_by
from wakeline.takeover.predecessors import KOPFS_FINALIZER
from wakeline.takeover.snapshot import Snapshot

_TRIES = 5
_A_WORKER_ANSWERS_WITHIN = 3
_KOPFS = "kopf.zalando.org/"


class HandedBack(NamedTuple):
    key: Key
    problem: str | None = None
    remark: str = ""


class HandBack:
    def __init__(self, controller: Controller[Any], snapshot: Snapshot) -> None:
        if controller.predecessor is None:
            raise SetupError(
                f"controller {controller.name} does not say whose objects these were: "
                "call takes_over() on it"
            )
        self._controller = controller
        self._predecessor = controller.predecessor
        self._snapshot, self._cluster = snapshot, snapshot.cluster
        self._usual_managers: dict[Kind, str | None] = {}
        """For the children that were made since the takeover."""
        self._is_kopf = KOPFS_FINALIZER in self._predecessor.finalizers

    async def objects(self, selector: str) -> AsyncIterator[HandedBack]:
        kind = self._controller.kind
        found = await self._snapshot.all(kind, selector=selector)
        self._is_kopf |= any(LAST_HANDLED in _annotations(each) for each in found)
        for owned in (each.__kind__ for each in self._controller.owns):
            appliers = (_annotations(x).get(APPLIER) for x in await self._snapshot.all(owned))
            candidates = [*filter(None, appliers), *self._predecessor.field_managers]
            self._usual_managers[owned] = next(iter(candidates), None)
        for document in filter(self._is_ours, found):
            key = Key.of_object(self._cluster.name, kind, document)
            try:
                yield HandedBack(key, await self._hand_back(document), self._remark(document))
            except ApiError as error:
                yield HandedBack(key, str(error))

    async def is_taken_again(self, later: Snapshot, keys: set[Key]) -> bool:
        """By a worker that still runs."""
        await asyncio.sleep(_A_WORKER_ANSWERS_WITHIN)
        kind = self._controller.kind
        ours = filter(self._is_ours, await later.all(kind))
        return any(Key.of_object(self._cluster.name, kind, each) in keys for each in ours)

    def _is_ours(self, document: Json) -> bool:
        has_finalizer = self._controller.finalizer in document["metadata"].get("finalizers", ())
        is_shared = self._controller.finalizer in self._predecessor.finalizers
        is_claimed = claims.holder(document, self._controller.name) is not None
        return is_claimed or (has_finalizer and not is_shared)

    async def _hand_back(self, document: Json) -> str | None:
        """The object comes last, so that a second run finds it again."""
        metadata = document["metadata"]
        if "deletionTimestamp" in metadata and self._finalizers(metadata) is not None:
            return "it is being deleted, and can take no other finalizer: let a worker finish that"
        for kind in (each.__kind__ for each in self._controller.owns):
            for child in await self._snapshot.children(kind, metadata["uid"]):
                await self._change(kind, child, partial(self._for_a_child, kind))
        await self._change(self._controller.kind, document, self._for_the_object)
        return None

    async def _change(self, kind: Kind, listed: Json, change: Callable[[Json], Json]) -> None:
        place, uid = children.place_of(kind.path, listed), listed["metadata"]["uid"]
        found: Json | None = listed
        for tries_left in reversed(range(_TRIES)):
            if found is None or found["metadata"]["uid"] != uid:
                return
            try:
                await self._cluster.patch(*place, {"metadata": precondition(found) | change(found)})
                return
            except Conflict:
                if not tries_left:
                    raise
            found = await self._cluster.get_whole(*place)

    def _for_a_child(self, kind: Kind, child: Json) -> Json:
        change: Json = {
            "labels": {children.LABEL: None},
            "annotations": {SHAPE: None, APPLIER: None},
        }
        ours = children.field_manager(self._controller.name)
        theirs = _annotations(child).get(APPLIER) or self._usual_managers.get(kind)
        # One that `create` made keeps our name, or another takeover would let `prune` delete it.
        was_ensured = bool(as_seen_by(ours, child)["metadata"]["managedFields"])
        if (
            was_ensured
            and theirs
            and (entries := managed_fields.moved(child["metadata"], [ours], theirs))
        ):
            change["managedFields"] = entries
        return change

    def _for_the_object(self, document: Json) -> Json:
        change: Json = {"annotations": {claims.annotation(self._controller.name): None}}
        if (finalizers := self._finalizers(document["metadata"])) is not None:
            change["finalizers"] = finalizers
        if self._is_kopf and (known := _for_kopf(document)):
            change["annotations"][LAST_HANDLED] = _as_kopf_keeps_it(known, change["annotations"])
        return change

    def _remark(self, document: Json) -> str:
        if self._is_kopf and not (_for_kopf(document) or LAST_HANDLED in _annotations(document)):
            return "handed back. It has never been reconciled to its end, so kopf takes it for new"
        return "handed back"

    def _finalizers(self, metadata: Json) -> list[str] | None:
        """`None` if they stay as they are."""
        ours, present = self._controller.finalizer, metadata.get("finalizers", [])
        if ours not in present or ours in self._predecessor.finalizers:
            return None
        others = [each for each in present if each != ours]
        return list(dict.fromkeys([*others, *self._predecessor.finalizers[:1]]))


def _annotations(document: Json) -> dict[str, str]:
    return document["metadata"].get("annotations") or {}


def _for_kopf(document: Json) -> Json | None:
    """The state that kopf is to take for handled. `None` leaves what it has recorded."""
    status, generation = document.get("status") or {}, document["metadata"].get("generation")
    has_failed = any(map(conditions.tells_of_a_failure, status.get("conditions") or ()))
    if not has_failed and status.get("observedGeneration", generation) == generation:
        return document
    # We have not met its newest spec, so kopf must see that as an update.
    has_children = "observedGeneration" in status and LAST_HANDLED not in _annotations(document)
    return document | {"spec": {}} if has_children else None


def _as_kopf_keeps_it(document: Json, removed: Json) -> str:
    """Without this, kopf would take the object for new, and make its children again."""
    annotations = {
        name: value
        for name, value in _annotations(document).items()
        if not (name.startswith(_KOPFS) or name == LAST_APPLIED or name in removed)
    }
    notes = {"labels": document["metadata"].get("labels"), "annotations": annotations}
    left_out = ("apiVersion", "kind", "metadata", "status")
    essence = {name: part for name, part in document.items() if name not in left_out}
    if metadata := {name: part for name, part in notes.items() if part}:
        essence["metadata"] = metadata
    return orjson.dumps(essence).decode() + "\n"
