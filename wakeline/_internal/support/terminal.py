"""Printing text that may be a tenant's: no control code passes."""

import re

import click

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def echo(*lines: str) -> None:
    click.echo("\n".join(map(printable, lines)))
