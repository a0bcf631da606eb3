"""The calls by which a reconcile draws on chance, so that a replay draws the same."""

import random
import string
from typing import ClassVar, assert_never

import msgspec

from wakeline._internal.objects.documents import Json

MAX_LENGTH = 4096
ENTROPY = random.SystemRandom()

_ALPHABET = string.ascii_letters + string.digits
"""Safe in a URL, a shell and SQL alike."""


class Password(msgspec.Struct, frozen=True):
    title: ClassVar[str] = "random.password"
    effect: ClassVar[bool] = False

    length: int

    @property
    def arguments(self) -> Json:
        return {"length": self.length}


class Seed(msgspec.Struct, frozen=True):
    title: ClassVar[str] = "random.seed"
    effect: ClassVar[bool] = False

    @property
    def arguments(self) -> Json:
        return {}


Draw = Password | Seed


async def answer(draw: Draw, source: random.Random) -> str:
    match draw:
        case Password():
            return "".join(source.choice(_ALPHABET) for _ in range(draw.length))
        case Seed():
            return f"{source.getrandbits(128):x}"
        case _:
            assert_never(draw)
