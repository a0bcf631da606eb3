"""The operator's file of hosts and limits. docs/reference/hosts-file.md describes it."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

import yaml
from pydantic import (
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    field_validator,
    model_validator,
)

from wakeline import Model, Quantity, SetupError
from wakeline.controllers.vm.model import IMAGE, Resources
from wakeline.drivers.abilities import ImageSource
from wakeline.drivers.protocol import Size

DEFAULT_HOST = "default"

_MAX_BYTES = 2**20
_MAX_DEPTH = 50
_CHECKSUM = re.compile(r"(?:sha256:)?[0-9a-f]{64}|(?:sha512:)?[0-9a-f]{128}")
_PACKED = (".gz", ".xz", ".bz2", ".zst", ".zip", ".tar", ".tgz")
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Strict(Model):
    """A misspelt key must not pass for a limit or a cordon."""

    model_config = ConfigDict(extra="forbid")


class Capacity(_Strict, Resources):
    disk: Quantity | None = None

    @property
    def size(self) -> Size:
        return Size(math.floor(self.cpu * 1000), math.floor(self.memory))


class HostEntry(_Strict):
    driver: str = "docker"
    options: dict[str, Any] = Field(default_factory=dict)
    capacity: Capacity | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    cordoned: StrictBool = False


class ImageEntry(_Strict):
    url: str = Field(repr=False)
    checksum: str

    @field_validator("url")
    @classmethod
    def _is_of_a_disk(cls, url: str) -> str:
        try:
            parts = urlsplit(url := url.strip())
        except ValueError:  # Its words would quote a part of the password.
            raise ValueError("it is not a valid URL: percent-encode any password in it") from None
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("write it like https://example.com/disk.qcow2")
        if parts.path.lower().endswith(_PACKED):
            raise ValueError("a compressed image cannot boot: name its .qcow2, .img or .raw file")
        return url

    @field_validator("checksum", mode="before")
    @classmethod
    def _with_its_algorithm(cls, typed: object) -> str:
        """As it is pasted from a SHA256SUMS file, too: the length tells which it is."""
        if not _CHECKSUM.fullmatch(checksum := str(typed).strip().lower()):
            raise ValueError("write the 64 digits of a SHA-256, or the 128 of a SHA-512")
        digest = checksum.rpartition(":")[2]
        return f"sha{len(digest) * 4}:{digest}"


class S3Entry(_Strict):
    bucket: Annotated[str, Field(min_length=1)]
    prefix: str = ""
    endpoint: str | None = Field(default=None, repr=False)
    region: str | None = None
    profile: str | None = None

    @field_validator("bucket")
    @classmethod
    def _is_a_bare_name(cls, bucket: str) -> str:
        if "/" in bucket:
            raise ValueError("write the bucket's name alone, and any path within it as `prefix`")
        return bucket.strip()

    @field_validator("prefix")
    @classmethod
    def _without_outer_slashes(cls, prefix: str) -> str:
        return prefix.strip().strip("/")

    @field_validator("endpoint")
    @classmethod
    def _is_a_plain_url(cls, url: str | None) -> str | None:
        if url and "@" in url:
            raise ValueError("give the credentials as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        if url is not None and not re.fullmatch(r"https?://\S+", url := url.strip()):
            raise ValueError("write it like https://s3.example.com")
        return url


class StoreEntry(_Strict):
    s3: S3Entry | None = None
    folder: Path | None = None

    @model_validator(mode="after")
    def _is_one_place(self) -> Self:
        if (self.s3 is None) == (self.folder is None):
            raise ValueError("give either `s3` or `folder`")
        if self.folder and not self.folder.is_absolute():
            raise ValueError("give the folder's whole path, which begins with a slash")
        return self


class Limits(_Strict):
    images: list[str] = Field(default_factory=lambda: ["*"])
    host_ports: tuple[int, int] = (30000, 32767)
    cpu: Quantity | None = None
    memory: Quantity | None = None
    disk: Quantity | None = None
    snapshots: Annotated[int, Field(ge=0)] = 10


class HostsFile(_Strict):
    version: Annotated[int, Field(ge=1, le=1)] = 1
    hosts: Annotated[dict[str, HostEntry], Field(min_length=1)]
    images: dict[Annotated[str, Field(pattern=IMAGE)], ImageEntry] = Field(default_factory=dict)
    limits: Limits = Limits()
    backups: StoreEntry | None = None

    @property
    def catalogue(self) -> dict[str, ImageSource]:
        return {name: ImageSource(name, x.url, x.checksum) for name, x in self.images.items()}


def read(file: Path) -> HostsFile:
    return parse(file, contents(file))


def contents(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            text = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise SetupError(f"cannot read {file}: {error.strerror}") from None
    if len(text) > _MAX_BYTES:
        raise SetupError(f"{file} has more than 1 MiB: is it the hosts file?")
    return text


def parse(file: Path, text: bytes) -> HostsFile:
    try:
        if _is_too_deep(text):
            raise SetupError(f"{file} is nested too deep: is it the hosts file?")
        return HostsFile.model_validate(yaml.load(text, _Loader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", at line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else ""
        raise SetupError(f"{file} is not YAML{where}") from None
    except ValidationError as error:
        raise SetupError(f"{file}: {_mistake(error)}") from None
    except (ValueError, LookupError, ArithmeticError):  # PyYAML's, for a date of month 13, say.
        raise SetupError(
            f"{file} has a value that looks like a date or a number, but is not valid: quote it"
        ) from None


def _mistake(error: ValidationError) -> str:
    """A misspelt key goes first, since it is why another is missing."""
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    where = ".".join(map(str, first["loc"])) or "its top level"
    if first["type"] == "model_type":
        return f"{where}: it must have keys, each with its value"
    return f"{where}: {first['msg'].removeprefix('Value error, ')}"


def _is_too_deep(text: bytes) -> bool:
    """Asked first, since loading recurses."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:
            return True
    return False
