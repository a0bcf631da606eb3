"""From what a request asks for to what is stored, in the API server's order of steps."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import partial
from typing import Any

from wakeline._internal.calls.kubernetes import Kubernetes
from wakeline._internal.models.decoding import explain
from wakeline._internal.objects.documents import ABSENT, Json
from wakeline._internal.secrets.redaction import Redactor
from wakeline._internal.serving import admission
from wakeline._internal.serving.webhook_calls import Caller
from wakeline.controller import Controller, declarations_of
from wakeline.errors import ApiError, Denied, message_of
from wakeline.simulation.apiserver import (
    builtin_defaults,
    builtin_validation,
    cel_rules,
    metadata_validation,
    schemas,
)
from wakeline.simulation.apiserver.schemas import Violation
from wakeline.simulation.apiserver.served_kind import ServedKind

_SHOWN = 5
_SET_AFTER_MUTATION = ("uid", "creationTimestamp", "generation", "resourceVersion")


class Checks(Enum):
    USUAL = "usual"
    """An unknown field is dropped, with a warning."""
    STRICT = "strict"
    """An unknown field is refused."""
    NONE = "none"
    """For an object of a log. A real server has admitted it, and parts of it may be redacted."""


class Admission:
    def __init__(self, controllers: Sequence[Controller[Any]], cluster: Kubernetes) -> None:
        self._controllers = [each for each in controllers if each.admission_webhooks]
        self._cluster = cluster
        self._sensitive = declarations_of(self._controllers)
        self.warnings: set[str] = set()
        self.unchecked: set[tuple[str, str]] = set()
        """Each rule that could not be checked, with the values that it might have refused."""

    def decode(
        self, served: ServedKind, document: Json, checks: Checks, status: int, old: Any = ABSENT
    ) -> Json:
        """A pruned copy. `status` is that of the error. What is as in `old` needs no checking."""
        unknown: list[str] = []
        decoded: Json = schemas.pruned(document, served.schema, unknown)
        if checks is Checks.STRICT:
            _refuse(served, decoded, [Violation(x, "unknown field") for x in unknown], status)
        elif checks is Checks.USUAL:
            kind = served.kind.name
            self.warnings.update(f"a {kind} has no field {x}, so it is dropped" for x in unknown)
        # Of a custom resource, only the metadata has Go types to fit.
        typed = decoded if served.is_built_in else {"metadata": decoded["metadata"]}
        fields = {"properties": served.schema["properties"]}
        malformed = [each for each in schemas.violations(typed, fields, old) if each.is_of_type]
        if not malformed:
            builtin_defaults.respell(typed, served.schema, malformed)
        if not malformed and served.is_built_in:
            malformed += builtin_defaults.not_base64(served.kind.name, decoded)
        _refuse(served, decoded, malformed, status)
        return decoded

    async def admit(
        self,
        served: ServedKind,
        document: Json,
        old: Json | None,
        checks: Checks,
        is_status: bool,
        is_named: bool = True,
    ) -> Json:
        """`document` is decoded, and ours to change. No webhook hears of a status.

        Unless `is_named`, its name was generated.
        """
        is_hooked = checks is not Checks.NONE and not is_status
        hooked = [each for each in self._controllers if is_hooked and each.kind == served.kind]
        schemas.fill_defaults(document, served.schema)
        for controller in (each for each in hooked if each.defaulter):
            unseen = [] if old else [*_SET_AFTER_MUTATION, *["name"] * (not is_named)]
            later = {x: document["metadata"].pop(x) for x in unseen if x in document["metadata"]}
            with self._calling(controller, document) as caller:
                changed = await admission.defaulted(caller, document, old)
            changed["metadata"] |= later
            document = self.decode(served, changed, Checks.USUAL, status=500)
            schemas.fill_defaults(document, served.schema)
        if served.is_built_in:
            builtin_defaults.complete(served.kind.name, document, old)
        if checks is not Checks.NONE:
            _refuse(served, document, self._violations(served, document, old, is_status), 422)
        for controller in (each for each in hooked if each.validator):
            with self._calling(controller, document) as caller:
                self.warnings.update(await admission.warnings_about(caller, document, old))
        return document

    async def admit_deletion(self, served: ServedKind, document: Json) -> None:
        for controller in (each for each in self._controllers if each.kind == served.kind):
            with self._calling(controller, document) as caller:
                self.warnings.update(await admission.warnings_about_deleting(caller, document))

    @contextmanager
    def _calling(self, controller: Controller[Any], document: Json) -> Iterator[Caller]:
        redactor = Redactor()
        redactor.hide_object(document, self._sensitive.of(controller.kind))
        try:
            yield Caller(controller, self._cluster, self._sensitive, redactor)
        except Denied as denial:
            said = f"the webhook of {controller.name} denied the request: {message_of(denial)}"
            raise ApiError(redactor.scrub(said), status=403) from None
        except Exception as error:
            said = f"the webhook of {controller.name} failed: {explain(error)}"
            raise ApiError(redactor.scrub(said), status=500) from None

    def _violations(
        self, served: ServedKind, document: Json, old: Json | None, is_status: bool
    ) -> list[Violation]:
        if found := schemas.violations(document, served.schema, old or ABSENT):
            return found  # The checks below count on the schema.
        if not is_status:
            before = old["metadata"] if old else None
            found += metadata_validation.violations(served.kind, document["metadata"], before)
        if not served.is_built_in:
            unchecked = partial(self._note_unchecked, is_status)
            found += cel_rules.violations(document, old or ABSENT, served.schema, unchecked)
        elif not is_status:
            found += builtin_validation.violations(served.kind.name, document, old)
        return found

    def _note_unchecked(self, is_status: bool, rule: str, why: str, values: str) -> None:
        self.warnings.add(f"the rule {rule} is not checked: {why}")
        if values and not is_status:
            self.unchecked.add((rule, values))


def _refuse(served: ServedKind, document: Json, found: Iterable[Violation], status: int) -> None:
    if problems := [*map(str, found)][:_SHOWN]:
        name = f"{served.kind.name} {document['metadata'].get('name')}"
        raise ApiError(f"{name} is invalid: {'; '.join(problems)}", status=status)
