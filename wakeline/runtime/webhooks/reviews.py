"""Answering an AdmissionReview or a ConversionReview. No I/O."""

import base64
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import orjson

from wakeline._internal.models.decoding import explain
from wakeline._internal.objects import selectors
from wakeline._internal.objects.documents import Json, same
from wakeline._internal.objects.identity import OWN_LABEL
from wakeline._internal.secrets.redaction import Redactor
from wakeline._internal.serving import admission, conversion
from wakeline.controller import Controller, declarations_of
from wakeline.errors import Denied, encodable, message_of, scrubber
from wakeline.runtime.webhooks.registration import shared_name

logger = logging.getLogger("wakeline")


class _Failed(Exception):
    """The controller's function has a bug. The message is fit to show."""


class Reviewer:
    def __init__(self, controller: Controller[Any]) -> None:
        self._controller = controller
        self.kind = controller.kind
        self._sensitive = declarations_of([controller]).of(controller.kind)

    def answer(self, action: str, review: Json) -> Json:
        """Raises `KeyError` or `TypeError` for what is no review."""
        request = review["request"]
        response = self._convert(request) if action == "convert" else self._admit(action, request)
        return _responded(review, response)

    def answer_scaling(self, review: Json, old: Json | None, selector: str) -> Json:
        """The validator sees the whole object, as it would be with the new count."""
        scale = admission.scale_of(self._controller.resource)
        if old is None or scale is None:
            why = f"controller {self._controller.name} could not read the object: try again"
            return _responded(review, {"allowed": False, "status": {"code": 500, "message": why}})
        if not selectors.matches(selectors.parse(selector), old["metadata"].get("labels")):
            return _responded(review, {"allowed": True})
        replicas = review["request"]["object"].get("spec", {}).get("replicas", 0)
        request = {"object": admission.scaled(old, scale, replicas), "oldObject": old}
        return _responded(review, self._admit("validate", request))

    def _admit(self, action: str, request: Json) -> Json:
        document, old = request["object"], request.get("oldObject")
        if _is_wakelines_own(document):
            return {"allowed": True}
        try:
            with self._guarded(action, document, old):
                if action == "default":
                    defaulted = admission.defaulted(self._controller, document, old)
                    return {"allowed": True, **_patch(document, defaulted)}
                warnings = admission.warnings_about(self._controller, document, old)
                return {"allowed": True, "warnings": [*map(encodable, warnings)]}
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
    def _guarded(self, action: str, document: Json, old: Json | None = None) -> Iterator[None]:
        """Whatever the controller's function raises fails this one request, and shows no secret."""
        names = document["metadata"]
        name = "/".join(filter(None, (names.get("namespace"), names.get("name"))))
        redactor = Redactor()
        for state in (document, old):
            redactor.hide(state, self._sensitive)
        outside = scrubber.set(redactor.scrub)
        try:
            yield
        except Denied as denial:
            raise Denied(encodable(redactor.scrub(message_of(denial)))) from None
        except BaseException as error:
            why = explain(error)
            message = f"controller {self._controller.name} could not {action} {name}: {why}"
            trace = redactor.scrub("".join(traceback.format_exception(error)))
            logger.warning("%s", redactor.scrub(message), extra={"traceback": trace})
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
