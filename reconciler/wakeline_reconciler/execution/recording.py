"""Writing down a reconcile, so that it can be run again without the backend that answered it."""

from functools import partial
from typing import Any

from wakeline._internal.calls import randomness
from wakeline._internal.calls.calls import KUBERNETES, Backend, Call, Typed
from wakeline._internal.calls.operations import operations
from wakeline._internal.objects.documents import Json, clone, merge_patch
from wakeline._internal.reconciling.scope import Scope
from wakeline._internal.secrets import secret_forms
from wakeline._internal.secrets.declarations import Declarations, Path
from wakeline._internal.secrets.redaction import Redactor
from wakeline.controller import Controller
from wakeline.errors import describe
from wakeline.results import Poll, Requeue
from wakeline_reconciler.execution.recorded_errors import error_fields
from wakeline_reconciler.scheduler.outcomes import Outcome

_BODIES = ("patch", "body")
_ALL_OF_IT: Path = ()
_IN_TOKEN_REQUEST = (("status", "token"),)
_NOWHERE: tuple[dict[str, tuple[Path, ...]], tuple[Path, ...]] = ({}, ())


class SensitivePlaces:
    """Where one controller's calls have sensitive values."""

    def __init__(self, controller: Controller[Any], declared: Declarations) -> None:
        self._declared = declared
        self._kinds = {path: each.__kind__ for path, each in controller.resources.items()}
        # By a call's name: the places in each argument that has any, and in the result.
        self.in_services = {
            each.name: (each.sensitive_arguments, each.sensitive_result)
            for service in controller.services
            for each in operations(service).values()
        }
        self.in_services[randomness.PASSWORD] = {}, (_ALL_OF_IT,)
        self.in_settings = tuple(secret_forms.credentials_among(controller.settings))

    def in_resource(self, resource: str) -> tuple[Path, ...]:
        """Asked each time, since the watcher may declare more while the worker runs."""
        kind = self._kinds.get(resource)
        return self._declared.of(kind) if kind else ()


class Recording:
    """A backend that passes each call on, and keeps it with its answer."""

    def __init__(
        self,
        controller: Controller[Any],
        backend: Backend,
        redactor: Redactor,
        sensitive: SensitivePlaces,
    ) -> None:
        self._controller = controller
        self._settings = redactor.hide(controller.settings, sensitive.in_settings)
        self._backend = backend
        self._redactor = redactor
        self._sensitive = sensitive
        self.calls: list[Json] = []
        self._input: Json | None = None
        self._latest: Json = {}
        self._uid = ""

    def begin(self, document: Json) -> None:
        paths = self._sensitive.in_resource(self._controller.kind.path)
        self._input = self._latest = self._redactor.hide_object(document, paths)
        self._uid = self._latest["metadata"].get("uid")
        self._redactor.note_public(partial(_public_parts, self._latest, self._settings))

    async def perform(self, call: Call) -> Any:
        if call.target == KUBERNETES:
            in_result = self._sensitive.in_resource(call.arguments.get("resource", ""))
            if call.arguments.get("subresource") == "token":
                in_result = _IN_TOKEN_REQUEST
            in_arguments = dict.fromkeys(_BODIES, in_result) if in_result else {}
        else:
            in_arguments, in_result = self._sensitive.in_services.get(call.name, _NOWHERE)
        arguments = self._hidden(call.arguments, in_arguments) if in_arguments else call.arguments
        if self._redactor.used:
            self._note_arguments(call)
        # An entry that never gains an answer is a call that the deadline cut off.
        entry: Json = {"call": call.name, "effect": call.effect, "arguments": arguments}
        self.calls.append(entry)
        try:
            result = await self._backend.perform(call)
        except Exception as error:
            entry["error"] = error_fields(error)
            self._redactor.note_error(entry["error"]["message"])
            raise
        if call.target == KUBERNETES:
            self._note_kubernetes_answer(entry, result, in_result)
        elif type(result) is Typed:
            entry["result"] = self._redactor.hide(result.plain, in_result)
        else:  # What the controller gets may share parts with this.
            entry["result"] = clone(self._redactor.hide(result, in_result))
        return result

    def _note_arguments(self, call: Call) -> None:
        if call.target != KUBERNETES:
            self._redactor.note_parts(call.arguments)
        elif written := call.wanted or call.arguments.get("body") or call.arguments.get("patch"):
            self._redactor.note_written(written)

    def _hidden(self, arguments: Json, places: dict[str, tuple[Path, ...]]) -> Json:
        return arguments | {
            name: self._redactor.hide(arguments[name], paths)
            for name, paths in places.items()
            if name in arguments
        }

    def _note_kubernetes_answer(self, entry: Json, result: Any, paths: tuple[Path, ...]) -> None:
        """It needs no copy: the context makes one before the controller can change it."""
        if isinstance(result, list):
            entry["result"] = [self._redactor.hide_object(each, paths) for each in result]
            return
        hidden = self._redactor.hide_object(result, paths)
        is_object = isinstance(hidden, dict) and "subresource" not in entry["arguments"]
        is_written = entry["effect"] and is_object
        if is_written and self._uid and hidden["metadata"].get("uid") == self._uid:
            entry["delta"] = merge_patch(self._latest, hidden)
            self._latest = hidden
        else:
            entry["result"] = hidden

    def fields(self, state: Json, outcome: Outcome, scope: Scope) -> Json:
        """The parts of a record that could hold a sensitive value, without any."""
        redactor, ended = self._redactor, outcome_fields(outcome, scope)
        parts = {
            "settings": self._settings,
            "object": self._input,
            "state": state,
            "calls": self.calls,
            "outcome": ended,
        }
        if not redactor.used:
            return parts | {"remarks": scope.remarks, "redacted": False}
        fixed = {"verdict": ended["verdict"], "state": redactor.scrub(scope.state, keys=True)}
        return {
            "settings": self._settings,
            "object": self._input and redactor.scrub_object(self._input),
            "state": redactor.scrub(state, keys=True),
            "calls": [self._scrubbed(each) for each in self.calls],
            "outcome": redactor.scrub(ended) | fixed,
            "remarks": [*map(redactor.scrub, scope.remarks)],
            "redacted": True,
        }

    def _scrubbed(self, entry: Json) -> Json:
        scrub = partial(self._redactor.scrub, keys=not entry["call"].startswith(f"{KUBERNETES}."))
        clean = entry | {name: scrub(entry[name]) for name in ("result", "delta") if name in entry}
        clean["arguments"] = {name: scrub(each) for name, each in entry["arguments"].items()}
        if error := entry.get("error"):
            clean["error"] = self._redactor.scrub(error) | {"types": error["types"]}
        return clean


def _public_parts(document: Json, settings: Json) -> list[Any]:
    """Not the status or the annotations, into which an earlier reconcile may have let one slip."""
    names = [document["metadata"].get(name) for name in ("name", "namespace", "labels")]
    asked = [part for name, part in document.items() if name not in ("metadata", "status")]
    return [*names, *asked, settings]


def outcome_fields(outcome: Outcome, scope: Scope) -> Json:
    """All that a reconcile leaves behind, apart from its calls."""
    fields: Json = {"verdict": outcome.verdict.value, "state": scope.state}
    match outcome.result:
        case Requeue(at=at, after=after):
            fields["requeue"] = at.isoformat() if at else after
        case Poll(after=after, pending=pending):
            fields["poll"] = {"after": after, "pending": pending}
    if outcome.error:
        fields["error"] = describe(outcome.error)
    if scope.notices:
        fields["events"] = [notice._asdict() for notice in scope.notices]
    return fields
