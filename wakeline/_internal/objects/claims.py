"""Which installation an object belongs to, for each controller. No I/O.

Two installations of one controller would each create what the object asks for, and overwrite each
other's status. So the first to act on an object annotates it, and any other leaves it alone.
"""

from wakeline._internal.objects.bookkeeping import CLAIM
from wakeline._internal.objects.documents import Json


def annotation(controller: str) -> str:
    return controller + CLAIM


def holder(document: Json, controller: str) -> str | None:
    annotations: dict[str, str] = document["metadata"].get("annotations") or {}
    return annotations.get(annotation(controller))


def controllers_of(document: Json) -> set[str]:
    """Those that have acted on it."""
    names = document["metadata"].get("annotations") or ()
    return {each.removesuffix(CLAIM) for each in names if each.endswith(CLAIM)}


def explanation(controller: str, installation: str) -> str:
    return (
        f"it belongs to the installation {installation}. If that one is gone for good, "
        f"remove the object's annotation {annotation(controller)}"
    )
