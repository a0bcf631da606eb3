"""A stand-in for a service that has no fake. It answers from the annotations, or as it is told."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from wakeline._internal.calls.operations import FUNCTION, Operation, operations
from wakeline._internal.objects.documents import Json
from wakeline.errors import ReconcileError, SetupError

_OF_FORMATS = {
    "date-time": "2026-01-01T00:00:00Z",
    "date": "2026-01-01",
    "time": "00:00:00",
    "duration": "PT0S",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://stub.invalid/",
}


class Stub:
    def __init__(self, service: type, answers: Mapping[str, object]) -> None:
        self.calls: list[tuple[Any, ...]] = []
        """Each call's method, followed by its arguments."""
        for name, operation in operations(service).items():
            setattr(self, name, self._method(operation, answers, self.calls))

    @staticmethod
    def _method(
        operation: Operation, answers: Mapping[str, object], calls: list[tuple[Any, ...]]
    ) -> Callable[..., Any]:
        def method(*args: Any, **kwargs: Any) -> Any:
            calls.append((operation.name, *args, *kwargs.values()))
            if operation.name not in answers:
                return plainest_answer(operation)
            answer = answers[operation.name]
            if isinstance(answer, BaseException):
                raise answer.with_traceback(None)
            if inspect.isclass(answer) and issubclass(answer, BaseException):
                raise answer
            return answer(*args, *kwargs.values()) if callable(answer) else answer

        return method


def maker(service: type, answers: Mapping[str, object]) -> Callable[[], Stub]:
    if unknown := sorted(answers.keys() - operations(service).keys()):
        known = ", ".join(operations(service))
        raise TypeError(f"{service.__name__} has no method {unknown[0]}. It has: {known}")
    return lambda: Stub(service, answers)


def plainest_answer(operation: Operation) -> Any:
    schema = operation.result.schema
    try:
        return operation.result.decode(_plainest(schema, schema.get("$defs", {})))
    except (ValidationError, ReconcileError, RecursionError):
        name, service = operation.name, operation.service
        told = f"{service}: testing.stub({service}, {name}=...)"
        raise SetupError(
            f"a stub cannot make up a result for {name}: give it one, with "
            f"fakes={{{f'{name}: a_function' if service == FUNCTION else told}}}"
        ) from None


def _plainest(schema: Json, definitions: Json) -> Any:
    """`None` wherever that is allowed, and otherwise false, zero or empty. Text is `stub`."""
    if "$ref" in schema:
        return _plainest(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return None if {"type": "null"} in choices else _plainest(choices[0], definitions)
    if "const" in schema or "enum" in schema:
        return schema["const"] if "const" in schema else schema["enum"][0]
    match schema.get("type"):
        case "boolean":
            return False
        case "integer" | "number":
            return schema.get("minimum", schema.get("exclusiveMinimum", -1) + 1)
        case "string":
            return _OF_FORMATS.get(schema.get("format", ""), "stub")
        case "array":
            items = schema.get("prefixItems") or [schema.get("items")] * schema.get("minItems", 0)
            return [_plainest(each, definitions) for each in items]
        case "object":
            fields = schema.get("properties", {})
            return {x: _plainest(fields[x], definitions) for x in schema.get("required", ())}
    return None
