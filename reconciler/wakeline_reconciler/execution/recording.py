"""Writing down a reconcile, so that it can be run again without the backend that answered it.

A record has each call of the controller's, with its answer. The requests that Wakeline made for a
call stand within it, for the history.
"""

from collections.abc import Awaitable
from functools import partial
from typing import Any

from wakeline._internal.calls import kubernetes
from wakeline._internal.calls.backend import Call, Request, Send
from wakeline._internal.calls.intents import Ensure, Intent
from wakeline._internal.calls.randomness import Password, Seed
from wakeline._internal.calls.recorded_requests import ANSWERS
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.objects.documents import Json, clone, merge_patch
from wakeline._internal.reconciling.fulfilment import fulfil
from wakeline._internal.reconciling.scope import Scope
from wakeline._internal.secrets.declarations import Path
from wakeline._internal.secrets.redaction import Redactor
from wakeline.controller import Controller
from wakeline.errors import describe
from wakeline.results import Poll, Requeue
from wakeline_reconciler.execution.recorded_errors import causes_of, error_fields
from wakeline_reconciler.execution.sensitive_places import Places, SensitivePlaces
from wakeline_reconciler.scheduler.outcomes import Outcome

RECORD_VERSION = 2


class Recording:
    """A backend that carries each call out, and keeps it with its answer."""

    def __init__(
        self,
        controller: Controller[Any],
        send: Send,
        redactor: Redactor,
        sensitive: SensitivePlaces,
    ) -> None:
        self._controller = controller
        self._settings = redactor.hide(controller.settings.copy(), sensitive.in_settings)
        self._send = send
        self._redactor = redactor
        self._sensitive = sensitive
        self.calls: list[Json] = []
        self.requests: list[Json] = []
        """The entry of each request, in the order in which they began."""
        self._input: Json | None = None
        self._latest: Json = {}
        self._uid = ""

    def begin(self, document: Json) -> None:
        paths = self._sensitive.in_resource(self._controller.kind.path)
        self._input = self._latest = self._redactor.hide_object(document, paths)
        self._uid = self._latest["metadata"].get("uid")
        self._redactor.note_public(partial(_public_parts, self._latest, self._settings))

    def perform(self, call: Call) -> Awaitable[Any]:
        return self._fulfil(call) if isinstance(call, Intent) else self._request(call, self.calls)

    async def _fulfil(self, intent: Intent) -> Any:
        places = self._sensitive.in_call(intent)
        requests: list[Json] = []
        arguments = self._hidden(intent, places)
        entry = {
            "call": intent.title,
            "effect": False,
            "arguments": arguments,
            "requests": requests,
        }
        self.calls.append(entry)
        last_answer = None

        async def send(request: Request) -> Any:
            nonlocal last_answer
            entry["effect"] = entry["effect"] or request.effect
            last_answer = await self._request(request, requests)
            return last_answer

        try:
            result = await fulfil(intent, send)
        except Exception as error:
            entry["error"] = error_fields(error)
            raise
        if result is not None and result is last_answer:
            last = requests[-1]
            entry |= {name: last.pop(name) for name in ANSWERS if name in last}
            last["answersTheCall"] = True
        else:
            self._note_kubernetes_answer(entry, result, places.in_result)
        return result

    async def _request(self, request: Request, entries: list[Json]) -> Any:
        places = self._sensitive.in_call(request)
        arguments = self._hidden(request, places)
        if self._redactor.used:
            self._note_arguments(request)
        # An entry that never gains an answer is a request that the deadline cut off.
        entry: Json = {"call": request.title, "effect": request.effect, "arguments": arguments}
        entries.append(entry)
        self.requests.append(entry)
        try:
            result = await self._send(request)
        except Exception as error:
            entry["error"] = error_fields(error)
            if isinstance(request, ServiceCall):
                self._redactor.note_credentials([entry["error"], *causes_of(error)])
            self._redactor.note_error(entry["error"]["message"])
            raise
        if isinstance(request, (ServiceCall, Password, Seed)):
            # What the controller gets may share parts with this.
            entry["result"] = clone(self._redactor.hide(result, places.in_result))
        else:
            self._note_kubernetes_answer(entry, result, places.in_result)
        return result

    def _note_arguments(self, request: Request) -> None:
        if isinstance(request, ServiceCall):
            self._redactor.note_parts(request.arguments)
        elif isinstance(request, kubernetes.Get):
            self._redactor.note_written(request.wanted or {})
        elif isinstance(request, kubernetes.Write):
            self._redactor.note_written(kubernetes.written_by(request))

    def _hidden(self, call: Call, places: Places) -> Json:
        arguments = call.arguments
        if not places.in_arguments:
            return arguments
        hide = partial(self._redactor.hide, is_ensured=isinstance(call, Ensure))
        return arguments | {
            name: hide(arguments[name], paths)
            for name, paths in places.in_arguments.items()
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
        has_objects = "requests" in entry or entry["call"].startswith(kubernetes.PREFIX)
        scrub = partial(self._redactor.scrub, keys=not has_objects)
        clean = entry | {name: scrub(entry[name]) for name in ANSWERS if name in entry}
        if "requests" in entry:
            clean["requests"] = [self._scrubbed(each) for each in entry["requests"]]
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
