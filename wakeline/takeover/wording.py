"""What a rehearsed reconcile would have done, as lines without any sensitive value. No I/O."""

from collections.abc import Iterator

from wakeline._internal.calls.backend import Request
from wakeline._internal.calls.intents import Place
from wakeline._internal.calls.operations import FUNCTION
from wakeline._internal.objects import bookkeeping
from wakeline._internal.objects.documents import Json, changes, trimmed
from wakeline._internal.objects.identity import SHAPE
from wakeline._internal.reconciling import children
from wakeline._internal.secrets.redaction import Redactor, with_plain_placeholders
from wakeline.replay import diffs
from wakeline.takeover.rehearsal import Change, Rehearsal
from wakeline_reconciler.execution.sensitive_places import SensitivePlaces

_KEPT_BY_THE_SERVER = ("resourceVersion", "generation")


class Wording:
    def __init__(self, redactor: Redactor, sensitive: SensitivePlaces) -> None:
        self._redactor = redactor
        self._sensitive = sensitive

    def of(self, rehearsal: Rehearsal) -> list[str]:
        own = rehearsal.own_place
        lines = [f"take over {_named(each, own)}" for each in rehearsal.taken.values()]
        for place, change in rehearsal.changes.items():
            if place != own:
                lines += self._of_change(place, change, own)
        lines += map(self._of_effect, rehearsal.effects)
        lines += self._of_change(own, rehearsal.changes[own], own)
        return [with_plain_placeholders(self._redactor.scrub(each)) for each in lines]

    def _of_change(self, place: Place, change: Change, own: Place) -> Iterator[str]:
        before, after = (each and self._shown(place, each) for each in change)
        if before and not after:
            yield f"DELETE {_named(before, own)}"
        elif after and not before:
            yield f"create {_named(after, own)}"
        elif before and after and (fields := list(changes(before, after))):
            name = "the object itself" if place == own else _named(after, own)
            yield f"change {name}" + ", which RESTARTS its Pods" * change.restarts_pods
            for path, old, new in fields:
                yield f"  {path}: {diffs.show(old)} -> {diffs.show(new)}"

    def _of_effect(self, request: Request) -> str:
        places, hide = self._sensitive.in_call(request).in_arguments, self._redactor.hide
        hidden = (hide(each, places.get(name, ())) for name, each in request.arguments.items())
        shown = ", ".join(
            diffs.show(each) for each in self._redactor.scrub(list(hidden), keys=True)
        )
        return f"call {request.title.removeprefix(f'{FUNCTION}.')}({shown})"

    def _shown(self, place: Place, document: Json) -> Json:
        """It is scrubbed before any value is cut short. Wakeline's own marks are no news."""
        hidden = self._redactor.hide_object(
            trimmed(document), self._sensitive.in_resource(place[0])
        )
        self._redactor.note_credentials(hidden)
        shown = self._redactor.scrub_object(hidden)
        metadata = {k: v for k, v in shown["metadata"].items() if k not in _KEPT_BY_THE_SERVER}
        annotations = bookkeeping.without(metadata.get("annotations") or {})
        metadata["annotations"] = {k: v for k, v in annotations.items() if k != SHAPE}
        labels = metadata.get("labels") or {}
        metadata["labels"] = {k: v for k, v in labels.items() if k != children.LABEL}
        return {"status": {}} | shown | {"metadata": metadata}


def _named(document: Json, own: Place) -> str:
    names = document["metadata"]
    is_beside = names.get("namespace", own[1]) == own[1]
    place = names["name"] if is_beside else f"{names['namespace']}/{names['name']}"
    return f"{document['kind']} {place}"
