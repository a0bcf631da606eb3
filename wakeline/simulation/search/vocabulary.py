"""What the author's source says: which names it reads, and where it compares before it acts."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from wakeline.controller import Controller
from wakeline_reconciler.execution import code_version


def of(controllers: Sequence[Controller[Any]]) -> frozenset[str]:
    """Each attribute and each key that is read, as `plain` spells them."""
    return _in_files(tuple(files_of(controllers)))


def after_a_difference(controllers: Sequence[Controller[Any]]) -> frozenset[str]:
    """The lines that run only if two values differ, each spelt as in `shop.py:12`."""
    return _after_a_difference(tuple(files_of(controllers)))


def files_of(controllers: Sequence[Controller[Any]]) -> list[str]:
    files = {file for each in controllers for file in code_version.of(each).files}
    return sorted(each for each in files if each.endswith(".py"))


def plain(name: str) -> str:
    """A field's name in Python and in JSON then agree."""
    return name.lower().replace("_", "")


@lru_cache(maxsize=16)
def _in_files(files: tuple[str, ...]) -> frozenset[str]:
    names = set()
    for node in (each for file in files for each in _nodes_of(file)):
        match node:
            case ast.Attribute(attr=name, ctx=ast.Load()):
                names.add(name)
            case ast.Subscript(slice=ast.Constant(value=str(name))):
                names.add(name)
            case ast.Call(func=ast.Attribute(attr="get"), args=[ast.Constant(str(name)), *_]):
                names.add(name)
    return frozenset(map(plain, names))


@lru_cache(maxsize=16)
def _after_a_difference(files: tuple[str, ...]) -> frozenset[str]:
    return frozenset(
        f"{Path(file).name}:{line}"
        for file in files
        for node in _nodes_of(file)
        if isinstance(node, ast.If) and _is_a_difference(node.test)
        for statement in node.body
        for line in range(statement.lineno, (statement.end_lineno or 0) + 1)
    )


def _is_a_difference(test: ast.expr) -> bool:
    """As in `found != wanted`, or in `found is None or found.size != size`."""
    match test:
        case ast.Compare(left=left, ops=[ast.NotEq()], comparators=[right]):
            return not any(map(_is_fixed, (left, right)))
        case ast.BoolOp(op=ast.Or(), values=[*absences, last]):
            is_absence = (isinstance(x, ast.Compare | ast.UnaryOp) for x in absences)
            return all(is_absence) and _is_a_difference(last)
    return False


def _is_fixed(value: ast.expr) -> bool:
    name = getattr(value, "attr", getattr(value, "id", ""))
    return isinstance(value, ast.Constant) or name.isupper()


def _nodes_of(file: str) -> Iterator[ast.AST]:
    with suppress(SyntaxError):  # It has been edited since its import.
        yield from ast.walk(ast.parse(Path(file).read_bytes()))
