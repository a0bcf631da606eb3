"""A person's own input: YAML documents, or what `kubectl get --watch -o json` prints."""

import json  # noqa: TID251 (It reads one value after another, as kubectl does.)
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import orjson
import yaml
from pydantic import ValidationError

from wakeline._internal.objects.documents import Json, clone
from wakeline.replay.files import MAX_RECORD, BadFile, as_text, opened
from wakeline.resource import Metadata

_MAX_VALUES = 10**6
_TOO_DEEP = "a document is nested too deep"


Intent = Literal["apply", "neighbour", "delete", "fail", "recover", "settle"]
TYPES: dict[Intent, str] = {
    "neighbour": "NEIGHBOUR",
    "delete": "DELETED",
    "fail": "FAILING",
    "recover": "RECOVERED",
    "settle": "SETTLED",
}
_INTENTS: dict[str, Intent] = {spelt: intent for intent, spelt in TYPES.items()}
"""How a file spells each, in the form of a watch's event."""


class Entry(NamedTuple):
    """One step of a scenario, as its author writes it."""

    manifest: Json
    intent: Intent = "apply"


SETTLE = Entry({}, "settle")


class _Loader(yaml.SafeLoader):
    """Times and a bare `=` stay text, as they do for Kubernetes."""

    yaml_constructors: ClassVar[Any] = {
        **yaml.SafeLoader.yaml_constructors,
        "tag:yaml.org,2002:timestamp": yaml.SafeLoader.construct_yaml_str,
        "tag:yaml.org,2002:value": yaml.SafeLoader.construct_yaml_str,
    }


def as_yaml(entries: Iterable[Entry]) -> str:
    """As `read` takes it."""
    documents = (
        {"type": TYPES[intent]} | ({"object": manifest} if manifest else {})
        if intent in TYPES
        else manifest
        for manifest, intent in entries
    )
    return yaml.safe_dump_all(map(clone, documents), sort_keys=False, allow_unicode=True)


def is_named(document: object) -> bool:
    match document:
        case {"apiVersion": str(), "kind": str(), "metadata": {"name": str()}}:
            return True
    return False


def read(path: Path) -> Iterator[Entry]:
    with opened(path) as stream:
        try:
            text = as_text(stream).read(MAX_RECORD)
        except UnicodeError:
            raise BadFile(path, "", "this is not text: save it as UTF-8") from None
    if len(text) == MAX_RECORD:
        raise BadFile(path, "", f"manifests may have {MAX_RECORD // 2**20} MiB at most")
    parse = _json_values if text.lstrip().startswith(('{"', "{\n", "{ ")) else _yaml_documents
    try:
        for line, document in parse(path, text):
            yield from _objects(path, f"line {line}", _plain(path, f"line {line}", document))
    except RecursionError:
        raise BadFile(path, "", _TOO_DEEP) from None


def _json_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    decoder, at, line = json.JSONDecoder(), 0, 1
    while at < len(text):
        if text[at].isspace():
            end = at + 1
        else:
            try:
                value, end = decoder.raw_decode(text, at)
            except ValueError as error:
                raise BadFile(path, f"line {getattr(error, 'lineno', line)}", "not JSON") from None
            yield line, value
        line, at = line + text.count("\n", at, end), end


def _yaml_documents(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    try:
        loader = _Loader(text)
        while loader.check_node():
            if node := loader.get_node():
                yield node.start_mark.line + 1, loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadFile(path, place, f"not YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, LookupError):
        raise BadFile(path, "", "this is not an exported log, YAML or JSON") from None


def _plain(path: Path, place: str, document: Any) -> Any:
    """Counted first: a few lines of YAML aliases can stand for billions of values."""
    unvisited = [document]
    for _ in range(_MAX_VALUES):
        if not unvisited:
            try:
                return orjson.loads(orjson.dumps(document, option=orjson.OPT_NON_STR_KEYS))
            except orjson.JSONEncodeError:
                raise BadFile(path, place, f"not JSON data, or {_TOO_DEEP}") from None
        if isinstance(value := unvisited.pop(), dict | list):
            unvisited += value.values() if isinstance(value, dict) else value
    raise BadFile(path, place, f"a document has more than {_MAX_VALUES:,} values")


def _objects(path: Path, place: str, document: Any) -> Iterator[Entry]:
    match document:
        case None | {"type": "BOOKMARK" | "ERROR"}:
            pass
        case {"type": "SETTLED"}:
            yield SETTLE
        case {"type": "ADDED" | "MODIFIED", "object": inner}:
            yield from _objects(path, place, inner)
        case {"type": str(spelt), "object": inner} if spelt in _INTENTS:
            intent = _INTENTS[spelt]
            yield from (Entry(each.manifest, intent) for each in _objects(path, place, inner))
        case {"kind": "List", "items": [*items]}:
            for item in items:
                yield from _objects(path, place, item)
        case {"metadata": metadata} if is_named(document):
            document["metadata"] = {k: v for k, v in metadata.items() if v is not None}
            try:
                Metadata.model_validate(document["metadata"])
            except ValidationError as error:
                first = error.errors()[0]
                problem = f"metadata.{first['loc'][0]}: {first['msg'].lower()}"
                raise BadFile(path, place, problem) from None
            yield Entry(document)
        case {"type": _} if "kind" not in document:
            problem = "a type is SETTLED, or with an object ADDED, MODIFIED, DELETED, FAILING, "
            problem += "RECOVERED or NEIGHBOUR"
            raise BadFile(path, place, problem)
        case _:
            problem = "expected a log, or an object with apiVersion, kind and metadata.name"
            raise BadFile(path, place, problem)
