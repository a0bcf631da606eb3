"""Telling Wakeline's own modules from an author's."""

_OURS = {
    "wakeline",
    "wakeline_drivers",
    "wakeline_reconciler",
    "wakeline_store",
    "wakeline_watcher",
}

BUILT_IN_CONTROLLERS = "wakeline.controllers"


def is_ours(module: str) -> bool:
    return module.partition(".")[0] in _OURS
