"""Answering an AdmissionReview or a ConversionReview."""

import base64
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import orjson

from wakeline._internal.calls.kubernetes import Kubernetes
from wakeline._internal.models.decoding import explain
from wakeline._internal.objects import selectors
from wakeline._internal.objects.documents import Json, same
from wakeline._internal.objects.identity import OWN_LABEL
from wakeline._internal.secrets.redaction import Redactor
from wakeline._internal.serving import admission, conversion
from wakeline._internal.serving.webhook_calls import DEADLINE, Caller
from wakeline._internal.support import tasks
from wakeline.controller import Controller, declarations_of
from wakeline.errors import Denied, ReconcileError, encodable, message_of, scrubber
from wakeline.runtime.webhooks.registration import shared_name

logger = logging.getLogger("wakeline")


class _Failed(Exception):
    """The controller's function has a bug. The message is fit to show."""


class Asker(NamedTuple):
    """The API server that has sent a review."""

    cluster: Kubernetes | None = None
    """`None` if it is not known which one that is."""
    deadline: float = DEADLINE


class Reviewer:
    def __init__(self, controller: Controller[Any], namespace: str = "") -> None:
        """`namespace` is the only one that is served, if any."""
        self._controller = controller
        self._namespace = namespace
        self.kind = controller.kind
        self._sensitive = declarations_of([controller])

    async def answer(self, action: str, review: Json, asker: Asker) -> Json:
        """Raises `KeyError` or `TypeError` for what is no review."""
        request = review["request"]
        if action == "convert":
            return _responded(review, self._convert(request))
        return _responded(review, await self._admit(action, request, asker))

    async def answer_scaling(
        self, review: Json, old: Json | None, selector: str, asker: Asker
    ) -> Json:
        """The validator sees the whole object, as it would be with the new count."""
        scale = admission.scale_of(self._controller.resource)
        if old is None or scale is None:
            why = f"controller {self._controller.name} could not read the object: try again"
            return _responded(review, {"allowed": False, "status": {"code": 500, "message": why}})
        if not selectors.matches(selectors.parse(selector), old["metadata"].get("labels")):
            return _responded(review, {"allowed": True})
        replicas = review["request"]["object"].get("spec", {}).get("replicas", 0)
        request = {"object": admission.scaled(old, scale, replicas), "oldObject": old}
        return _responded(review, await self._admit("validate", request, asker))

    async def _admit(self, action: str, request: Json, asker: Asker) -> Json:
        is_deletion = request.get("operation") == "DELETE"
        document, old = request["oldObject" if is_deletion else "object"], request.get("oldObject")
        if _is_wakelines_own(document):
            return {"allowed": True}
        try:
            with self._guarded(action, document, old) as redactor:
                caller = Caller(
                    self._controller,
                    asker.cluster,
                    self._sensitive,
                    redactor,
                    self._namespace,
                    asker.deadline,
                )
                if action == "default":
                    defaulted = await admission.defaulted(caller, document, old)
                    return {"allowed": True, **_patch(document, defaulted)}
                if is_deletion:
                    warnings = await admission.warnings_about_deleting(caller, document)
                else:
                    warnings = await admission.warnings_about(caller, document, old)
                return {"allowed": True, "warnings": [*map(encodable, redactor.scrub(warnings))]}
        except Denied as denial:
            return {"allowed": False, "status": {"code": 403, "message": str(denial)}}
        except _Failed as failure:
            return {"allowed": False, "status": {"code": 500, "message": str(failure)}}

    def _convert(self, request: Json) -> Json:
        wanted, converted = request["desiredAPIVersion"], []
        for document in request["objects"]:
            try:
                with self._guarded("convert", document):
                    converted.append(conversion.convert(self._controller, document, wanted))
            except (Denied, _Failed) as failure:
                return {"result": {"status": "Failure", "message": str(failure)}}
        return {"result": {"status": "Success"}, "convertedObjects": converted}

    @contextmanager
    def _guarded(self, action: str, document: Json, old: Json | None = None) -> Iterator[Redactor]:
        """Whatever the controller's function raises fails this one request, and shows no secret."""
        names = document["metadata"]
        name = "/".join(filter(None, (names.get("namespace"), names.get("name"))))
        redactor = Redactor()
        for state in (document, old):
            redactor.hide_object(state, self._sensitive.of(self.kind))
        outside = scrubber.set(redactor.scrub)
        try:
            yield redactor
        except Denied as denial:
            raise Denied(encodable(redactor.scrub(message_of(denial)))) from None
        except BaseException as error:
            tasks.raise_if_cancelled()
            why = explain(error)
            message = f"controller {self._controller.name} could not {action} {name}: {why}"
            trace = redactor.scrub("".join(traceback.format_exception(error)))
            extra = {} if isinstance(error, ReconcileError) else {"traceback": trace}
            logger.warning("%s", redactor.scrub(message), extra=extra)
            raise _Failed(redactor.scrub(message)) from None
        finally:
            scrubber.reset(outside)


def _responded(review: Json, response: Json) -> Json:
    head = {name: review[name] for name in ("apiVersion", "kind")}
    return head | {"response": {"uid": review["request"]["uid"], **response}}


def _is_wakelines_own(document: Json) -> bool:
    """A rule that was written for users' Secrets or Leases must not stop a worker."""
    names = document["metadata"]
    if (installation := (names.get("labels") or {}).get(OWN_LABEL)) is None:
        return False
    is_authority = (document["kind"], names.get("name")) == ("Secret", shared_name(installation))
    return is_authority or document["kind"] == "Lease"


def _patch(before: Json, after: Json) -> Json:
    """A JSON Patch of each top-level part that differs. To add a part that exists replaces it."""
    operations: list[Json] = [
        {"op": "add", "path": f"/{name}", "value": part}
        for name, part in after.items()
        if not same(before.get(name), part)
    ]
    operations += ({"op": "remove", "path": f"/{name}"} for name in before if name not in after)
    if not operations:
        return {}
    return {"patchType": "JSONPatch", "patch": base64.b64encode(orjson.dumps(operations)).decode()}
