"""Which of an earlier operator's objects become ours, and the patch that makes them so. No I/O.

Each takes an object's metadata as the API server has it, with every entry of `managedFields`.
"""

from collections.abc import Collection

from wakeline._internal.calls.intents import Maker
from wakeline._internal.objects import managed_fields
from wakeline._internal.objects.bookkeeping import APPLIER
from wakeline._internal.objects.documents import Json
from wakeline._internal.reconciling import children


def is_inherited(metadata: Json, managers: Collection[str], maker: Maker) -> bool:
    """Whether it is a child of the earlier operator's that we have not finished taking."""
    writers = {each.get("manager") for each in managed_fields.entries_of(metadata)}
    is_labelled = children.LABEL in (metadata.get("labels") or ())
    return not (is_labelled or writers.isdisjoint([*managers, maker.manager]))


def for_a_child(metadata: Json, managers: Collection[str], maker: Maker) -> Json | None:
    """A change of its metadata. `prune` must spare what `create` made, or would have made."""
    entries = managed_fields.entries_of(metadata)
    was_created = any(managed_fields.is_of(each, maker.manager, "Update") for each in entries)
    if was_created or metadata.get("generateName") or not is_inherited(metadata, managers, maker):
        return None
    return _taken(metadata, managers, maker)


def for_ensure(
    metadata: Json, wanted: Json, managers: Collection[str], maker: Maker
) -> Json | None:
    """The same for an object that `ensure` has found, and that may have no owner."""
    holder, owner = children.controller_of({"metadata": metadata}), children.controller_of(wanted)
    if holder and not (owner and owner["uid"] == holder["uid"]):
        return None
    # With an owner it would be deleted one day, so it must not be something that was only edited.
    if owner and not holder and _has_another_author(metadata, managers):
        return None
    return _taken(metadata, managers, maker)


def _taken(metadata: Json, managers: Collection[str], maker: Maker) -> Json | None:
    if not (entries := managed_fields.moved(metadata, managers, maker.manager)):
        return None
    # Under any other name, the fields that are handed back would conflict with its next apply.
    for each in managed_fields.entries_of(metadata):
        if each.get("manager") in managers and each["operation"] == "Apply":
            return {"managedFields": entries, "annotations": {APPLIER: each["manager"]}}
    return {"managedFields": entries}


def _has_another_author(metadata: Json, managers: Collection[str]) -> bool:
    others = (x for x in managed_fields.entries_of(metadata) if x.get("manager") not in managers)
    return bool(managed_fields.union(others).keys() - {"f:metadata", "f:status"})
