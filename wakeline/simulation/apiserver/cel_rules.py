"""A schema's CEL rules. They need the optional `cel-expr-python`, which has no wheel for musl."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import find_spec
from typing import Any

from kubernetes.utils.quantity import parse_quantity

from wakeline._internal.objects.documents import ABSENT, Json
from wakeline.schema import RULES
from wakeline.simulation.apiserver import schemas
from wakeline.simulation.apiserver.schemas import Violation

_NAMED = re.compile(r"\b(?:self|oldSelf)((?:\.\w+\b(?!\())*)")
_READ_AS_CEL_VALUES = ("date", "date-time", "duration", "byte")
"""To a rule, text of these formats is a timestamp, a duration or bytes. Here it is still text."""


def violations(
    value: Json, old: Any, schema: Json, unchecked: Callable[[str, str, str], None]
) -> list[Violation]:
    """`unchecked` is told a rule that cannot be checked here, why, and what it might refuse."""

    def check(value: Any, old: Any, schema: Json, path: str) -> Iterator[Violation]:
        for rule in schema.get(RULES, ()) if value is not None else ():
            if "oldSelf" in rule["rule"] and old in (ABSENT, None):
                continue
            try:
                if problem := _problem_with(rule, value, old, schema):
                    yield Violation(path + rule.get("fieldPath", ""), problem)
            except _CannotCheck as why:
                new, former = (_read_by(rule["rule"], each) for each in (value, old))
                is_edited = old is ABSENT or new != former
                looks_back = "oldSelf" in rule["rule"]
                unchecked(
                    rule["rule"], str(why), str([new, former] if looks_back else new) * is_edited
                )

    return list(schemas.walk(check, value, old, schema))


def _read_by(rule: str, value: Any) -> list[Any]:
    """The fields that it names."""
    found = []
    for path in _NAMED.findall(rule):
        part = value
        for name in path.split(".")[1:]:
            part = part.get(name) if isinstance(part, dict) else part
        found.append(part)
    return found


class _CannotCheck(Exception):
    pass


def _problem_with(rule: Json, value: Any, old: Any, schema: Json) -> str | None:
    data = {"self": value, "oldSelf": None if old is ABSENT else old}
    result = _compiled(rule["rule"]).eval(data=data).value()
    if result is True:
        return None
    if result is False:
        if "messageExpression" in rule:
            return str(_compiled(rule["messageExpression"]).eval(data=data).value())
        return str(rule.get("message", f"failed rule: {rule['rule']}"))
    if "No matching overloads" in result and _has_converted_text(schema):
        raise _CannotCheck("it needs a time, a duration or bytes, and here those are text")
    return f"the rule {rule['rule']} failed: {result}"


def _has_converted_text(schema: Json) -> bool:
    inner = [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]
    return schema.get("format") in _READ_AS_CEL_VALUES or any(map(_has_converted_text, inner))


@cache
def _compiled(expression: str) -> Any:
    if not find_spec("cel_expr_python"):
        raise _CannotCheck("that needs `pip install 'wakeline[cel]'`")
    environment = _environment()
    try:
        return environment.compile(expression)
    except RuntimeError as error:
        raise _CannotCheck(str(error).splitlines()[0].rpartition(": ")[2]) from None


@cache
def _environment() -> Any:
    """Of Kubernetes' own functions it has those that compare quantities, which are numbers here."""
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_lists, ext_optional, ext_strings

    def function(name: str, takes: list[Any], gives: Any, impl: Any) -> Any:
        overload = cel.Overload(name, gives, takes, is_member=len(takes) > 1, impl=impl)
        return cel.FunctionDecl(name, [overload])

    number, truth = cel.Type.DOUBLE, cel.Type.BOOL
    return cel.NewEnv(
        variables={"self": cel.Type.DYN, "oldSelf": cel.Type.DYN},
        extensions=[ext_strings.ExtStrings(), ext_optional.ExtOptional(), ext_lists.ExtLists()],
        functions=[
            function("quantity", [cel.Type.STRING], number, lambda x: float(parse_quantity(x))),
            function("compareTo", [number, number], cel.Type.INT, lambda a, b: (a > b) - (a < b)),
            function("isGreaterThan", [number, number], truth, lambda a, b: a > b),
            function("isLessThan", [number, number], truth, lambda a, b: a < b),
        ],
    )
