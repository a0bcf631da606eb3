"""The calls by which a reconcile draws on chance, so that a replay draws the same."""

import random
import string
from typing import Any

from wakeline._internal.calls.calls import Call

TARGET = "random"
PASSWORD = f"{TARGET}.password"
MAX_LENGTH = 4096

_ALPHABET = string.ascii_letters + string.digits
"""Safe in a URL, a shell and SQL alike."""


def password(length: int) -> Call:
    return Call(TARGET, "password", PASSWORD, {"length": length}, effect=False)


def seed() -> Call:
    return Call(TARGET, "seed", f"{TARGET}.seed", {}, effect=False)


async def answer(call: Call, source: random.Random) -> Any:
    if call.name == PASSWORD:
        return "".join(source.choice(_ALPHABET) for _ in range(call.arguments["length"]))
    return f"{source.getrandbits(128):x}"
