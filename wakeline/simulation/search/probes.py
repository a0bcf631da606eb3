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
    names: frozenset[str]
    """Those in the code behind it. Empty if a flag outside the function may switch that off."""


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


def names_in(node: ast.AST) -> set[str]:
    named = (each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))
    return {each.id if isinstance(each, ast.Name) else each.attr for each in named}


def _assigned_in(function: Function) -> set[str]:
    nodes = list(ast.walk(function))
    stored = (x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store))
    return {*stored, *(each.arg for each in nodes if isinstance(each, ast.arg))}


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
        self._locals: set[str] = set()
        self._is_behind_a_flag = False

    def visit(self, node: ast.AST) -> Any:
        outer = self._function, self._locals, self._is_behind_a_flag
        if isinstance(node, Function):
            self._function, self._locals = first_line(node), _assigned_in(node)
        elif isinstance(node, ast.If | ast.IfExp | ast.BoolOp):
            self._is_behind_a_flag |= self._is_a_flag(getattr(node, "test", node))
        self.generic_visit(node)
        if self._function:
            self._add_probes(node)
        self._function, self._locals, self._is_behind_a_flag = outer
        return node

    def _is_a_flag(self, test: ast.AST) -> bool:
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=first) | ast.BoolOp(values=[first, *_]):
                return self._is_a_flag(first)
        return isinstance(test, ast.Name) and test.id not in self._locals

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
            node.orelse = [ast.copy_location(ast.Expr(self._probe(node, 0, is_empty=True)), node)]

    def _with_probe(self, statement: ast.stmt) -> list[ast.stmt]:
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            return [statement]  # A docstring, or an ellipsis.
        probe = ast.Expr(self._probe(statement, statement.lineno))
        return [ast.copy_location(probe, statement), statement]

    def _before(self, value: ast.expr) -> ast.expr:
        """A probe returns `None`."""
        return ast.copy_location(ast.BoolOp(ast.Or(), [self._probe(value, 0), value]), value)

    def _probe(self, place: ast.AST, line: int, *, is_empty: bool = False) -> ast.expr:
        names = frozenset(() if self._is_behind_a_flag or is_empty else names_in(place))
        self._probes.append(Probe(self._file, self._function, line, names))
        method = ast.Attribute(ast.Constant(_STAND_IN), "add", ast.Load())
        call = ast.Call(method, [ast.Constant(len(self._probes) - 1)], [])
        return ast.copy_location(call, place)
