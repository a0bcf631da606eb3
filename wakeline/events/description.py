"""What the log's stream says of itself, in its description. No I/O."""

import secrets

import msgspec
import orjson
from nats.js import api

from wakeline.errors import SetupError

FORMAT = 2


class Description(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    format: int
    id: str
    """It tells this stream from one that was made again under the same name."""
    migrates_up_to: int | None = None
    """While the log is being migrated, the sequence number of its last message of format 1."""

    @property
    def is_current(self) -> bool:
        return self.format == FORMAT and self.migrates_up_to is None

    def __str__(self) -> str:
        return orjson.dumps(msgspec.to_builtins(self)).decode()

    @classmethod
    def new(cls) -> "Description":
        return cls(FORMAT, secrets.token_hex(8))

    @classmethod
    def of(cls, stream: api.StreamInfo) -> "Description":
        """Raises unless it is a log that this version can use."""
        try:
            found = msgspec.convert(orjson.loads(stream.config.description or ""), cls)
        except (orjson.JSONDecodeError, msgspec.ValidationError):
            raise SetupError(
                f"the stream {stream.config.name} is not Wakeline's: choose another --installation"
            ) from None
        if found.format > FORMAT:
            raise SetupError(f"the log has format {found.format}, which is newer: upgrade Wakeline")
        return found
