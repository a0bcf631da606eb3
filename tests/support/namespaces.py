"""Moving the tests into namespaces of their own. Do it before any thread starts."""

import ctypes
import os
import subprocess

from wakeline.errors import SetupError

_CLONE_NEWNS = 0x00020000
_CLONE_NEWNET = 0x40000000


def own_network():
    """After this, nothing leads out, so fetch what is needed first."""
    _unshare(_CLONE_NEWNET)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def own_mounts():
    """What is mounted after this goes when the tests end."""
    _unshare(_CLONE_NEWNS)
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)


def require_root():
    if os.geteuid() != 0:
        raise SetupError("a private namespace needs root")


def _unshare(flag):
    require_root()
    assert ctypes.CDLL(None).unshare(flag) == 0
