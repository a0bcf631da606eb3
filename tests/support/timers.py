"""Shortening the product's own waits, in the forked processes of a test that would sit them out.

Only waits for something to fall due belong here. A shorter deadline would fail on a busy machine.
"""

import importlib

VARIABLE = "TEST_TIMERS"

_FACTOR = 0.2
_TIMERS = {
    "strays": "wakeline_reconciler.sources.strays._LOOK_EVERY",
    "undone-writes": "wakeline_reconciler.sources.undone_writes._LOOK_EVERY",
    "missing-watcher": "wakeline_reconciler.sharding.access._WATCHER_EXPECTED_WITHIN",
    "outreached": "wakeline_reconciler.sharding.membership._OUTREACHED_FOR",
    "cache-ahead": "wakeline_reconciler.sources.kind_cache._AHEAD_FOR",
}


def shortened(*names):
    """For `site.environment`."""
    assert set(names) <= _TIMERS.keys()
    return {VARIABLE: " ".join(names)}


def scale(names):
    for name in names.split():
        path, _, constant = _TIMERS[name].rpartition(".")
        module = importlib.import_module(path)
        setattr(module, constant, getattr(module, constant) * _FACTOR)
