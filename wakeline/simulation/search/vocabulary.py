"""The names that the author's code uses. They tell which parts of a large kind matter to it."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from wakeline.controller import Controller
from wakeline_reconciler.execution import code_version


def of(controllers: Sequence[Controller[Any]]) -> frozenset[str]:
    """Each attribute and each key that is read, as `plain` spells them."""
    return _in_files(tuple(files_of(controllers)))


def files_of(controllers: Sequence[Controller[Any]]) -> list[str]:
    files = {file for each in controllers for file in code_version.of(each).files}
    return sorted(each for each in files if each.endswith(".py"))


def plain(name: str) -> str:
    """A field's name in Python and in JSON then agree."""
    return name.lower().replace("_", "")


@lru_cache(maxsize=16)
def _in_files(files: tuple[str, ...]) -> frozenset[str]:
    names = set()
    for file in files:
        with suppress(SyntaxError):  # It has been edited since its import.
            for node in ast.walk(ast.parse(Path(file).read_bytes())):
                match node:
                    case ast.Attribute(attr=name, ctx=ast.Load()):
                        names.add(name)
                    case ast.Subscript(slice=ast.Constant(value=str(name))):
                        names.add(name)
                    case ast.Call(
                        func=ast.Attribute(attr="get"), args=[ast.Constant(str(name)), *_]
                    ):
                        names.add(name)
    return frozenset(map(plain, names))
