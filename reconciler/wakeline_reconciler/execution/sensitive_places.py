"""Where one controller's calls have sensitive values. No I/O."""

from typing import Any, NamedTuple

from wakeline._internal.calls import intents, kubernetes, randomness
from wakeline._internal.calls.backend import Call
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.secrets import secret_forms
from wakeline._internal.secrets.declarations import Declarations, Path
from wakeline.controller import Controller

_DOCUMENTS = ("body", "patch", "changes")
"""The arguments that hold an object, or a part of one."""
_ALL_OF_IT: Path = ()
_IN_TOKEN_REQUEST = (("status", "token"),)


class Places(NamedTuple):
    in_arguments: dict[str, tuple[Path, ...]]
    """By the name of each argument that has any."""
    in_result: tuple[Path, ...]


_NOWHERE = Places({}, ())


class SensitivePlaces:
    def __init__(self, controller: Controller[Any], declared: Declarations) -> None:
        self._declared = declared
        self._own_resource = controller.kind.path
        self._kinds = {path: each.__kind__ for path, each in controller.resources.items()}
        self.in_settings = tuple(secret_forms.credentials_among(controller.settings))

    def in_resource(self, resource: str) -> tuple[Path, ...]:
        """Asked each time, since the watcher may declare more while the worker runs."""
        kind = self._kinds.get(resource)
        return self._declared.of(kind) if kind else ()

    def in_call(self, call: Call) -> Places:
        match call:
            case ServiceCall():
                return Places(call.operation.sensitive_arguments, call.operation.result.sensitive)
            case intents.Save():
                return _in_documents(self.in_resource(self._own_resource))
            case kubernetes.Identity() | intents.Prune() | randomness.Seed():
                return _NOWHERE
            case randomness.Password():
                return Places({}, (_ALL_OF_IT,))
            case kubernetes.CreateSubresource(subresource="token"):
                return _in_documents(_IN_TOKEN_REQUEST)
            case _:
                return _in_documents(self.in_resource(call.resource))


def _in_documents(paths: tuple[Path, ...]) -> Places:
    return Places(dict.fromkeys(_DOCUMENTS, paths), paths) if paths else _NOWHERE
