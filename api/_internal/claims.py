"""Which installation an object belongs to, for each controller. No I/O.

Two installations of one controller would each create what the object asks for, and overwrite each
other's status. So the first to act on an object annotates it, and any other leaves it alone.
"""

from wakeline._internal.documents import Json

_SUFFIX = ".wakeline/installation"


def annotation(controller: str) -> str:
    return controller + _SUFFIX


def holder(document: Json, controller: str) -> str | None:
    annotations: dict[str, str] = document["metadata"].get("annotations") or {}
    return annotations.get(annotation(controller))


def without_claims(annotations: dict[str, str]) -> dict[str, str]:
    """For a controller's code, which might copy them to a child or drop them."""
    return {name: value for name, value in annotations.items() if not name.endswith(_SUFFIX)}


def explanation(controller: str, installation: str) -> str:
    return (
        f"it belongs to the installation {installation}. If that one is gone for good, "
        f"remove the object's annotation {annotation(controller)}"
    )
