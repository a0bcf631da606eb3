"""One connection to NATS. It never reconnects: whoever loses it starts over from the log."""

import asyncio
import logging
import random
import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js.errors import APIError

from wakeline.errors import SetupError

logger = logging.getLogger("wakeline")

NO_ANSWER = "NATS gave no answer in time"
NO_JETSTREAM = "JetStream does not answer: start nats-server with -js"

_DENIAL = re.compile(r'permissions violation for (publish|subscription) to "(.*?)"', re.IGNORECASE)
_DENIED = 403
_GRANT = "allow it the subjects that docs/how-to/nats-and-store.md lists"

Take = Callable[[str, str, bytes], None]
"""It is given a message's subject, its reply subject and its payload."""


class LogUnavailable(Exception):
    """NATS did not do what was asked. `code` is JetStream's error code; a silence has none."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


class Connection(Client):
    """NATS answers a denied subject with silence, and says why apart from the call."""

    def __init__(self) -> None:
        super().__init__()
        self._denied_publishes: set[str] = set()
        self._is_inbox_denied = False

    async def note_error(self, error: Exception) -> None:
        """Any other error also reaches the call that it spoils."""
        if not (denial := _DENIAL.search(str(error))):
            return
        action, subject = denial[1].lower(), denial[2].lower()
        if action == "publish":
            self._denied_publishes.add(subject)
        elif subject.startswith("_inbox."):
            self._is_inbox_denied = True
        else:
            logger.warning("NATS does not let our user subscribe to %s: %s", subject, _GRANT)

    def denial_of(self, subject: str) -> LogUnavailable | None:
        """Why a message on this subject got no answer, if NATS has said."""
        if subject.lower() in self._denied_publishes:
            self._denied_publishes.remove(subject.lower())
            what = f"publish to {subject}"
        elif self._is_inbox_denied:
            what = "subscribe to _INBOX.>"
        else:
            return None
        return LogUnavailable(f"NATS does not let our user {what}: {_GRANT}", _DENIED)

    async def send(
        self, subject: str, payload: bytes, reply: str, headers: dict[str, str] | None = None
    ) -> None:
        try:
            with _NoLostCancellation():
                await self.publish(subject, payload, reply, headers)
        except Exception:
            with translated_errors():
                raise

    async def listen(self, subjects: str, take: Take) -> Subscription:
        """`take` must not raise."""

        async def deliver(message: Msg) -> None:
            take(message.subject, message.reply, message.data)

        return await self.subscribe(subjects, cb=deliver)

    async def _close(self, status: int, do_cbs: bool = True) -> None:
        """The client writes what is pending first. uvloop raises if the socket is lost by then."""
        writer = getattr(self._transport, "_io_writer", None)
        if writer and writer.is_closing():
            self._pending.clear()
            self._pending_data_size = 0
        await super()._close(status, do_cbs)

    async def _process_info(self, info: dict[str, Any], initial_connection: bool = False) -> None:
        """The client reads the limit from the greeting alone. An account's own comes later."""
        self._max_payload = info.get("max_payload", self._max_payload)
        await super()._process_info(info, initial_connection)

    async def request(self, subject: str, *args: Any, **kwargs: Any) -> Msg:
        try:
            with _NoLostCancellation():
                return await super().request(subject, *args, **kwargs)
        except TimeoutError as silence:
            raise self.denial_of(subject) or silence from None


class _NoLostCancellation:
    """The client swallows one that comes as an answer arrives, or while its buffer drains.

    A partition's reader would then go on, and its worker would wait for it and miss heartbeats.
    """

    def __enter__(self) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._task = task
        self._earlier = task.cancelling()

    def __exit__(self, *raised: object) -> None:
        if self._task.cancelling() > self._earlier:
            raise asyncio.CancelledError


@dataclass(frozen=True)
class NatsAddress:
    urls: tuple[str, ...] = field(repr=False)
    credentials_file: Path | None = None
    authority: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    greets_in_tls: set[str] = field(default_factory=set, repr=False, compare=False)
    """Those of the URLs whose servers have turned out to have `handshake_first`."""

    def __post_init__(self) -> None:
        for url in self.urls or ("",):
            with suppress(ValueError):
                parts = urlsplit(url)
                if parts.scheme in ("nats", "tls") and parts.hostname and parts.port != 0:
                    continue
            raise SetupError(
                "--nats takes embedded, or URLs like nats://user:password@host:4222 or "
                "tls://host:4222, with special characters in the password percent-encoded"
            )

    def __str__(self) -> str:
        return ", ".join(map(_without_credentials, self.urls))

    def tls_context(self) -> ssl.SSLContext | None:
        """Made anew for each connection, so that renewed certificates are picked up."""
        if not (self.authority or self.certificate):
            return None
        context = ssl.create_default_context(cafile=self.authority)
        if self.certificate:
            context.load_cert_chain(self.certificate, self.key)
        return context


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise LogUnavailable(error.description or NO_JETSTREAM, error.err_code) from None
    except TimeoutError:
        raise LogUnavailable(NO_ANSWER) from None
    except (nats.errors.Error, OSError) as error:
        raise LogUnavailable(f"the connection to NATS failed: {error}") from None
    except RuntimeError as error:
        if "handler is closed" not in str(error):  # uvloop's word for a write after a reset.
            raise
        raise LogUnavailable("the connection to NATS was lost") from None


async def connect(address: NatsAddress, lost: asyncio.Event) -> Connection:
    """Try each server in random order. `lost` is set when the connection ends."""
    causes = set()
    for url in random.sample(address.urls, len(address.urls)):
        try:
            client = await _connect_either_way(url, address, lost)
        except Exception as error:
            causes.add(_cause(error))
        else:
            lost.clear()  # An earlier, failed try may have set it.
            return client
    raise LogUnavailable(f"cannot connect to {address}: {'; '.join(sorted(causes))}")


async def close(client: Client) -> None:
    with suppress(Exception):
        async with asyncio.timeout(1):
            await client.close()


async def _connect_either_way(url: str, address: NatsAddress, lost: asyncio.Event) -> Connection:
    """A server with `handshake_first` says nothing until we begin TLS. Any other greets first."""
    is_tls_first = url in address.greets_in_tls
    try:
        return await _connect_one(url, address, lost, is_tls_first)
    except (OSError, nats.errors.Error) as error:
        uses_tls = url.startswith("tls:") or address.authority or address.certificate
        is_the_wrong_way = isinstance(error, ssl.SSLError) if is_tls_first else _is_silence(error)
        if not (uses_tls and is_the_wrong_way):
            raise
    client = await _connect_one(url, address, lost, not is_tls_first)
    address.greets_in_tls.symmetric_difference_update([url])
    return client


async def _connect_one(
    url: str, address: NatsAddress, lost: asyncio.Event, is_tls_first: bool
) -> Connection:
    client = Connection()
    try:
        await _open(client, url, address, lost, is_tls_first)
    except BaseException:
        await close(client)
        raise
    return client


async def _open(
    client: Connection, url: str, address: NatsAddress, lost: asyncio.Event, is_tls_first: bool
) -> None:
    async def closed() -> None:
        lost.set()

    parts, tls = urlsplit(url), address.tls_context()
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    scheme = "tls" if tls else parts.scheme  # Asking for TLS must never yield plain text.
    async with asyncio.timeout(3):
        await client.connect(
            f"{scheme}://{_without_credentials(url)}",
            name="wakeline",
            allow_reconnect=False,
            skip_subject_validation=True,  # Ours are escaped, and its check is slow.
            ping_interval=1,
            max_outstanding_pings=4,
            user=user if password else None,
            password=password or None,
            token=user if user and not password else None,
            user_credentials=str(address.credentials_file) if address.credentials_file else None,
            tls=tls,
            tls_handshake_first=is_tls_first,
            closed_cb=closed,
            error_cb=client.note_error,
        )


def _without_credentials(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def _is_silence(error: Exception) -> bool:
    """A server that waits for TLS hangs up after two seconds, just when the client gives up."""
    return isinstance(error, TimeoutError) or "expecting INFO" in str(error)


def _cause(error: Exception) -> str:
    if "authorization" in str(error).lower():
        return "it refuses our credentials: check those in --nats, or --nats-credentials"
    if isinstance(error, ssl.SSLError | nats.errors.SecureConnWantedError):
        return f"TLS failed ({error}): check --nats-ca and the server's certificate"
    if _is_silence(error):
        return "no answer: start NATS there, or pass --nats URL. If it begins with TLS, use tls://"
    return "no answer: start NATS there, or pass --nats URL"
