"""Compiling a module again, with a probe before each statement and on each side of a choice.

`sys.settrace` would make a whole simulation three times slower, since it slows all code alike.
"""

import ast
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_STAND_IN = "wakeline: the set of the probes that were hit"


class Probe(NamedTuple):
    file: str
    function: int
    """The first line of the innermost function, with its decorators."""
    line: int
    """0 for one within a statement."""


class Hits(set[int]):
    """The numbers of probes. It is a constant of the probed code, and so must be hashable."""

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)


def probed(source: bytes, file: str, probes: list[Probe], hits: Hits) -> dict[CodeType, CodeType]:
    """Each function's code, with its probed form. The new probes are added to `probes`.

    Code that was loaded from other source, or was rewritten as pytest does, equals none of these.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python gave them when it imported the module.
        plain = compile(source, file, "exec", dont_inherit=True)
        tree = ast.fix_missing_locations(_Probing(file, probes).visit(ast.parse(source)))
        changed = _bound(compile(tree, file, "exec", dont_inherit=True), hits)
    by_place: dict[tuple[str, int], list[CodeType]] = {}
    for code in _codes(changed):
        by_place.setdefault((code.co_qualname, code.co_firstlineno), []).append(code)
    found = ((x, by_place.get((x.co_qualname, x.co_firstlineno), [])) for x in _codes(plain))
    return {code: forms[0] for code, forms in found if len(forms) == 1}


def first_line(function: Function) -> int:
    return min(each.lineno for each in (function, *getattr(function, "decorator_list", ())))


def _codes(code: CodeType) -> Iterator[CodeType]:
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from (each, *_codes(each))


def _bound(code: CodeType, hits: Hits) -> CodeType:
    def bound(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _bound(constant, hits)
        return hits if isinstance(constant, str) and constant == _STAND_IN else constant

    return code.replace(co_consts=tuple(map(bound, code.co_consts)))


class _Probing(ast.NodeTransformer):
    def __init__(self, file: str, probes: list[Probe]) -> None:
        self._file = file
        self._probes = probes
        self._function = 0

    def visit(self, node: ast.AST) -> Any:
        outer = self._function
        if isinstance(node, Function):
            self._function = first_line(node)
        self.generic_visit(node)
        if self._function:
            self._add_probes(node)
        self._function = outer
        return node

    def _add_probes(self, node: ast.AST) -> None:
        if isinstance(node, ast.IfExp):
            node.body, node.orelse = self._before(node.body), self._before(node.orelse)
        elif isinstance(node, ast.BoolOp):
            node.values[1:] = map(self._before, node.values[1:])
        elif isinstance(node, ast.ListComp | ast.SetComp | ast.GeneratorExp):
            node.elt = self._before(node.elt)
        elif isinstance(node, ast.DictComp):
            node.key = self._before(node.key)
        for name in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, name, None), list):
                setattr(node, name, [x for each in block for x in self._with_probe(each)])
        if isinstance(node, ast.If) and not node.orelse:
            node.orelse = [ast.copy_location(ast.Expr(self._probe(node, 0)), node)]

    def _with_probe(self, statement: ast.stmt) -> list[ast.stmt]:
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            return [statement]  # A docstring, or an ellipsis.
        probe = ast.Expr(self._probe(statement, statement.lineno))
        return [ast.copy_location(probe, statement), statement]

    def _before(self, value: ast.expr) -> ast.expr:
        """A probe returns `None`."""
        return ast.copy_location(ast.BoolOp(ast.Or(), [self._probe(value, 0), value]), value)

    def _probe(self, place: ast.AST, line: int) -> ast.expr:
        self._probes.append(Probe(self._file, self._function, line))
        method = ast.Attribute(ast.Constant(_STAND_IN), "add", ast.Load())
        call = ast.Call(method, [ast.Constant(len(self._probes) - 1)], [])
        return ast.copy_location(call, place)
