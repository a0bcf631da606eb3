"""The constants that the author's code looks for. A value that equals one takes another branch."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from wakeline.simulation.search.vocabulary import plain

_NOTE = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+/(?!v\d)[\w.-]+")
_MOST_WORDS = 40


@dataclass
class Constants:
    compared: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """By the attribute that they are compared with, or else under the empty name."""
    notes: list[tuple[str, str]] = field(default_factory=list)
    """Each key of a label or an annotation, after which of the two it is."""
    words: list[str] = field(default_factory=list)
    """Any may be the key of an entry in a Secret or a ConfigMap."""


def of(modules: Iterable[ast.Module], functions: Iterable[ast.AST]) -> Constants:
    """`modules` may give names to the constants of the `functions`."""
    named = {
        target.id: statement.value
        for module in modules
        for statement in module.body
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name)
    }
    found = Constants()
    for node in (each for function in functions for each in ast.walk(function)):
        for subject, others in _comparisons(node):
            values = [value for each in others for value in _values(each, named)]
            name = _last_name(subject)
            if name in ("annotations", "labels"):
                found.notes += ((name, str(x)) for x in values if _NOTE.fullmatch(str(x)))
            elif values:
                key = name if isinstance(subject, ast.Attribute) else ""
                found.compared[key] = tuple(dict.fromkeys((*found.compared.get(key, ()), *values)))
        found.words += (each for each in _values(node, named) if isinstance(each, str))
    found.words = list(dict.fromkeys(found.words))[:_MOST_WORDS]
    found.notes = list(dict.fromkeys(found.notes))
    return found


def _comparisons(node: ast.AST) -> Iterator[tuple[ast.expr, list[ast.expr]]]:
    """Each expression with those that it is compared with, or looked up in or by."""
    match node:
        case ast.Compare(left=left, comparators=[right]):
            yield from ((left, [right]), (right, [left]))
        case ast.Match(subject=subject, cases=cases):
            patterns = (each for case in cases for each in ast.walk(case.pattern))
            yield subject, [each.value for each in patterns if isinstance(each, ast.MatchValue)]
        case (
            ast.Subscript(value=table, slice=key)
            | ast.Call(
                func=ast.Attribute(value=table, attr="get" | "startswith" | "endswith"),
                args=[key, *_],
            )
        ):
            yield key, [table]
            if isinstance(table, ast.Attribute) or _last_name(table) in ("annotations", "labels"):
                yield table, [key]


def _values(node: ast.AST | None, named: dict[str, ast.expr]) -> Iterator[str | int]:
    match node:
        case ast.Constant(value=str() | int() as value) if not isinstance(value, bool):
            yield value
        case ast.Name(id=name) if name in named:
            yield from _values(named[name], {})
        case ast.Tuple(elts=members) | ast.List(elts=members) | ast.Set(elts=members):
            yield from (value for each in members for value in _values(each, named))
        case ast.Dict(keys=keys):
            yield from (value for each in keys for value in _values(each, named))


def _last_name(node: ast.expr) -> str:
    return plain(getattr(node, "attr", getattr(node, "id", "")))
