"""The forms in which a sensitive value may turn up again. No I/O."""

import base64
import binascii
import json  # noqa: TID251 (A controller's own code may quote a secret with it.)
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote

SHORTEST = 6
"""Anything shorter would match innocent text, so it is replaced more sparingly."""
CREDENTIAL = re.compile("pass|pwd|secret|token|key|cred|auth|private", re.IGNORECASE)
"""That such an entry of a Secret equals something public is itself a secret."""
HARMLESS = re.compile("user|name|host|port|db|database|schem|mode|type|region", re.IGNORECASE)
"""A short value under such a key, as `5432` is, is hidden in its own place only."""

_EVERYDAY = ("true", "false", "none", "null")
_NAME_OF_A_CREDENTIAL = (
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|credential|authorization"
    r"|(?:api|access|secret|private)[-_]?key)s?"
)
_NAMES_A_CREDENTIAL = re.compile(rf"{_NAME_OF_A_CREDENTIAL}$", re.IGNORECASE)
_MAX_SEARCHED = 2**16
_IN_URL = re.compile(r"(?:^|://)[^:/@\s]{0,256}:([^\s/]{1,512})@")
WORD = re.compile(r"(?<!\\)[A-Za-z0-9+/_-]{12,}={0,2}")
"""It may be a fragment of a secret, or base64. The `n` of an escaped newline is no part of it."""
_RANDOM = re.compile(r"(?=[A-Za-z+/]{0,15}\d)(?=[0-9+/]{0,15}[A-Za-z])[A-Za-z0-9+/]{16}")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")
_IN_HEADER = re.compile(r"\b(?:Bearer|Basic|Token) ([\w.~+/=-]{6,4096})")
_WITH_A_PASSWORD = re.compile(r"\b(password|pwd)\s{0,8}=|^(Bearer|Basic) \S+$", re.IGNORECASE)
_PAIR = re.compile(r"^[\w.@-]{1,256}:([^\s/:]{1,512})$")
_ASSIGNED = re.compile(
    rf"""(?:{CREDENTIAL.pattern}|sig)[\w.-]{{0,32}}["']?[ \t]{{0,8}}[=:][ \t]{{0,8}}"""
    r"""(?:"((?:[^"\\]|\\.){1,512})"|'([^']{1,512})'|([^\s&;,"'{\[]{1,512}))""",
    re.IGNORECASE,
)
_IN_AN_ERROR = (
    _IN_URL,
    re.compile(r"""[?&](?:key|sig|[\w-]{0,32}signature)=([^\s&"'<>]{6,4096})""", re.IGNORECASE),
    re.compile(r"\b(?:Bearer|Basic|Token) ((?=[\w.~+/-]{0,64}[\d=])[\w.~+/=-]{6,4096})"),
    re.compile(
        rf"""{_NAME_OF_A_CREDENTIAL}(?:=["']?|["']: ?["'])([^\s&;,"'<>]{{6,4096}})""", re.IGNORECASE
    ),
)
"""Stricter than those for a Secret, since most of an error is prose."""


def quoted(plain: str) -> list[str]:
    """An error's message often quotes a value: as Python, JSON, SQL or a URL would."""
    in_url = quote(plain, safe="", errors="replace")
    in_sql = plain.replace("'", "''")
    return [plain, plain.strip(), repr(plain)[1:-1], json.dumps(plain)[1:-1], in_sql, in_url]


def credentials_within(text: str) -> Iterator[str]:
    """Those that code takes out of a URL, a connection string or a configuration file."""
    text = text[:_MAX_SEARCHED].strip()
    for pattern in (_IN_URL, _PAIR, _ASSIGNED, _IN_HEADER):
        for found in pattern.finditer(text):
            part = next(filter(None, found.groups()))
            if not (pattern is _PAIR and part.isdecimal()):  # That is a host and its port.
                yield from dict.fromkeys([part, unquote(part)])
                if _PAIR.match(pair := decoded(part)):  # As in Basic authentication.
                    yield pair


def credentials_in_error(text: str, environment: Mapping[str, str]) -> Iterator[str]:
    """Nobody declares a service's own credentials. They show by their form, or by a variable."""
    text = text[:_MAX_SEARCHED]
    for pattern in _IN_AN_ERROR:
        yield from (found[1] for found in pattern.finditer(text))
    for name, *_ in credentials_among(environment):
        value = environment[name]
        if not _NAMES_A_CREDENTIAL.search(name):
            parts = list(credentials_within(value))
        else:  # A path is no credential, and the shell keeps some in PWD and OLDPWD.
            parts = [] if value.startswith("/") and name.endswith("PWD") else [value]
        yield from (x for x in parts if len(x) >= SHORTEST and any(y in text for y in quoted(x)))


def fragments_of(text: str) -> set[str]:
    """Its random-looking words, such as a key's lines. Code may indent or wrap them anew."""
    if "CERTIFICATE-----" in text:
        text = _CERTIFICATE.sub("", text)
    return {each for each in WORD.findall(text[:_MAX_SEARCHED]) if _RANDOM.search(each)}


def credentials_among(settings: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Their places. Nobody declares these, so only a clear name or a clear form counts."""
    if isinstance(settings, Mapping):
        for name, each in settings.items():
            yield from credentials_among(each, (*path, name))
    elif isinstance(settings, list):
        for each in settings:
            yield from credentials_among(each, (*path, "*"))
    elif isinstance(settings, str):
        name = next((each for each in reversed(path) if each != "*"), "")
        has_one = any(x.search(settings[:_MAX_SEARCHED]) for x in (_IN_URL, _WITH_A_PASSWORD))
        if has_one or _NAMES_A_CREDENTIAL.search(name):
            yield path


def is_everyday(short: str) -> bool:
    return short.lower() in _EVERYDAY or not short.strip()


def in_prose(short: str) -> str:
    """A pattern. The shorter the value, the more clearly it must stand by itself."""
    if len(short) <= 2:
        return rf"""(?<=["'`]){re.escape(short)}(?=["'`])"""
    if len(short) <= 4:
        return rf"(?<![A-Za-z0-9]){re.escape(short)}(?![A-Za-z0-9])"
    return re.escape(short)


def is_a_part_of(part: str, whole: str) -> bool:
    return part in whole and bool(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", whole))


def decoded(text: str) -> str:
    try:
        return base64.b64decode(text).decode()
    except (binascii.Error, ValueError):
        return ""


def in_base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()
