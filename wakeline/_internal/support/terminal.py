"""Printing text that may be a tenant's: no control code passes."""

import re

import click
import orjson

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def echo(*lines: str) -> None:
    click.echo("\n".join(map(printable, lines)))


def as_json(value: object, *, indented: bool = False) -> str:
    """JSON escapes some control codes by itself, and this escapes the others too."""
    options = orjson.OPT_NON_STR_KEYS | (orjson.OPT_INDENT_2 if indented else 0)
    lines = orjson.dumps(value, option=options).decode().split("\n")
    return "\n".join(_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", x) for x in lines)
