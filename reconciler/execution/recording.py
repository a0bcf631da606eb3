"""Writing down a reconcile, so that it can be run again without the backend that answered it."""

import hashlib
import inspect
from contextlib import suppress
from functools import cache, partial
from pathlib import Path as File
from typing import Any

from wakeline._internal.calls import KUBERNETES, Backend, Call
from wakeline._internal.declarations import Declarations, Path
from wakeline._internal.documents import Json, clone, merge_patch
from wakeline._internal.operations import operations
from wakeline._internal.redaction import Redactor
from wakeline._internal.scope import Scope
from wakeline.controller import Controller
from wakeline.errors import describe, encodable, message_of
from wakeline.reconciler.scheduler.outcomes import Outcome
from wakeline.results import Poll, Requeue

_BODIES = ("patch", "body")


class Recording:
    """A backend that passes each call on, and keeps it with its answer."""

    def __init__(
        self,
        controller: Controller[Any],
        backend: Backend,
        redactor: Redactor,
        declared: Declarations,
    ) -> None:
        self._controller, self._backend, self.redactor = controller, backend, redactor
        self._declared = declared
        self.calls: list[Json] = []
        self.input: Json | None = None
        self._latest: Json = {}

    def begin(self, document: Json) -> None:
        paths = self._declared.of(self._controller.kind)
        self.input = self._latest = hidden = self.redactor.hide(document, paths)
        # Not the status or the annotations, into which an earlier reconcile may have let one slip.
        names = [hidden["metadata"].get(name) for name in ("name", "namespace", "labels")]
        asked = [part for name, part in hidden.items() if name not in ("metadata", "status")]
        self.redactor.note_public(*names, *asked, self._controller.settings)

    async def perform(self, call: Call) -> Any:
        in_arguments, in_result = self._sensitive(call)
        arguments = {
            name: self.redactor.hide(value, in_arguments.get(name, ()))
            for name, value in call.arguments.items()
        }
        # An entry that never gains an answer is a call that the deadline cut off.
        entry: Json = {"call": str(call), "effect": call.effect, "arguments": arguments}
        self.calls.append(entry)
        try:
            result = await self._backend.perform(call)
        except Exception as error:
            entry["error"] = error_fields(error)
            self.redactor.note_error(entry["error"]["message"])
            raise
        if call.target == KUBERNETES and isinstance(result, list):
            hidden: Any = [self.redactor.hide(each, in_result) for each in result]
        else:
            hidden = self.redactor.hide(result, in_result)
        if call.target == KUBERNETES and call.effect and self._is_own(hidden):
            entry["delta"], self._latest = merge_patch(self._latest, hidden), hidden
        else:
            # The context copies what Kubernetes answers before the controller can change it.
            entry["result"] = hidden if call.target == KUBERNETES else clone(hidden)
        return result

    def fields(self, state: Json, outcome: Outcome, scope: Scope) -> Json:
        """The parts of a record that could hold a sensitive value, without any."""
        redactor, ended = self.redactor, outcome_fields(outcome, scope)
        parts = {"object": self.input, "state": state, "calls": self.calls, "outcome": ended}
        if not redactor.used:
            return parts | {"remarks": scope.remarks, "redacted": False}
        fixed = {"verdict": ended["verdict"], "state": redactor.scrub(scope.state, keys=True)}
        return {
            "object": self.input and redactor.scrub_object(self.input),
            "state": redactor.scrub(state, keys=True),
            "calls": [self._scrubbed(each) for each in self.calls],
            "outcome": redactor.scrub(ended) | fixed,
            "remarks": redactor.scrub(scope.remarks),
            "redacted": True,
        }

    def _scrubbed(self, entry: Json) -> Json:
        scrub = partial(self.redactor.scrub, keys=not entry["call"].startswith(f"{KUBERNETES}."))
        clean = entry | {name: scrub(entry[name]) for name in ("result", "delta") if name in entry}
        clean["arguments"] = {name: scrub(each) for name, each in entry["arguments"].items()}
        if error := entry.get("error"):
            clean["error"] = self.redactor.scrub(error) | {"types": error["types"]}
        return clean

    def _is_own(self, result: Any) -> bool:
        uid = self._latest.get("metadata", {}).get("uid")
        return bool(uid and isinstance(result, dict) and result["metadata"].get("uid") == uid)

    def _sensitive(self, call: Call) -> tuple[dict[str, tuple[Path, ...]], tuple[Path, ...]]:
        if call.target == KUBERNETES:
            resource = self._controller.resources.get(call.arguments.get("resource", ""))
            paths = self._declared.of(resource.__kind__) if resource else ()
            return dict.fromkeys(_BODIES, paths), paths
        for service in self._controller.services:
            if service.__name__ == call.target:
                marked = operations(service)[call.operation].sensitive
                return marked, marked["return"]
        return {}, ()


def error_fields(error: Exception) -> Json:
    # Without modules, whose names depend on how a controller's file was loaded.
    lineage = [each.__name__ for each in type(error).__mro__ if issubclass(each, Exception)]
    plain = {name: value for name, value in vars(error).items() if _is_recordable(value)}
    return {"types": lineage, "message": encodable(message_of(error)), "with": plain}


def _is_recordable(value: object) -> bool:
    if isinstance(value, str):
        return value == encodable(value)
    return value is None or (isinstance(value, int | float) and abs(value) < 2**63)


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
        fields["events"] = [dict(vars(notice)) for notice in scope.notices]
    return fields


def code_version(controller: Controller[Any]) -> str:
    """A hash of the files that hold the controller's functions."""
    return _digest(source_files(controller))


def source_files(controller: Controller[Any]) -> frozenset[str]:
    codes = (getattr(inspect.unwrap(each), "__code__", None) for each in controller.functions)
    return frozenset(code.co_filename for code in codes if code)


@cache
def _digest(files: frozenset[str]) -> str:
    digest = hashlib.sha256()
    for file in sorted(files):
        with suppress(OSError):
            digest.update(File(file).read_bytes())
    return digest.hexdigest()[:12]
