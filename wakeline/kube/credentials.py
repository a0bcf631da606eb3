"""Current credentials for one cluster: read again each minute, at expiry, and after a 401."""

import asyncio
import base64
import re
import ssl
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from wakeline._internal.objects.documents import Json
from wakeline.errors import ApiError, SetupError
from wakeline.kube import plugins
from wakeline.kube.config import Access

_REREAD_AFTER = 60
_MIN_AGE_TO_REPLACE = 1
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_PEM_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----.*?-----END \1-----", re.DOTALL)


@dataclass(frozen=True)
class Credentials:
    header_lines: str = field(repr=False)
    tls: ssl.SSLContext
    read_at: float
    expires: float


class CredentialSource:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._current: Credentials | None = None
        self._issued: plugins.Issued | None = None
        self._reading = asyncio.Lock()

    async def current(self) -> Credentials:
        if self._current and self._current.expires > time.time():
            return self._current
        async with self._reading:
            if self._current is None or self._current.expires <= time.time():
                try:
                    self._current = await asyncio.to_thread(self._read)
                except (OSError, ValueError, SetupError) as error:
                    raise ApiError(f"cannot load the kubeconfig's credentials: {error}") from None
            return self._current

    def rejected(self, credentials: Credentials) -> bool:
        """Note a 401. Returns whether others are worth a try: ones just read would be the same."""
        if credentials is self._current:
            if time.time() - credentials.read_at < _MIN_AGE_TO_REPLACE:
                return False
            self._current = self._issued = None
        return True

    def _read(self) -> Credentials:
        access = self._access.reloaded()
        if access.server != self._access.server:
            access = self._access  # Another cluster's credentials must not go to this one.
        authority = _pem(access.cluster, "certificate-authority")
        issued = self._issue(access, authority)
        certificate = issued.certificate or _pem(access.user, "client-certificate")
        key = issued.key or _pem(access.user, "client-key")
        identity = "\n".join(_blocks(certificate, "CERTIFICATE") + _blocks(key, "PRIVATE KEY"))
        verify = not access.cluster.get("insecure-skip-tls-verify")
        now = time.time()
        return Credentials(
            header_lines=_lines(_headers(access.user, issued.token)),
            tls=_tls_context(authority, identity, verify),
            read_at=now,
            expires=min(now + _REREAD_AFTER, max(issued.expires, now + _MIN_AGE_TO_REPLACE)),
        )

    def _issue(self, access: Access, authority: str) -> plugins.Issued:
        user = access.user
        if user.get("tokenFile") and (not user.get("token") or Path(user["tokenFile"]).exists()):
            return plugins.Issued(token=Path(user["tokenFile"]).read_text().strip())
        if user.get("auth-provider"):
            return plugins.oidc_token(access)
        if user.get("token") or not user.get("exec"):
            return plugins.Issued(token=user.get("token", ""))
        if self._issued is None or self._issued.expires <= time.time():
            self._issued = plugins.run_exec_plugin(access, authority)
        return self._issued


def _pem(section: Json, name: str) -> str:
    """PEM itself is ASCII. What is around it may be in any encoding."""
    if data := section.get(f"{name}-data"):
        return base64.b64decode(data).decode(errors="replace")
    return Path(section[name]).read_text("ascii", "replace") if section.get(name) else ""


def _blocks(pem: str, kind: str) -> list[str]:
    """Go passes over whatever else a file holds, and OpenSSL does not."""
    return [block[0] for block in _PEM_BLOCK.finditer(pem) if block[1].endswith(kind)]


def _headers(user: Json, token: str) -> list[tuple[str, str]]:
    headers = []
    if token:
        headers.append(("Authorization", f"Bearer {token.strip()}"))
    elif user.get("username"):
        pair = f"{user['username']}:{user.get('password', '')}".encode()
        headers.append(("Authorization", f"Basic {base64.b64encode(pair).decode()}"))
    if user.get("as"):
        headers.append(("Impersonate-User", user["as"]))
    if user.get("as-uid"):
        headers.append(("Impersonate-Uid", user["as-uid"]))
    headers += [("Impersonate-Group", group) for group in user.get("as-groups") or ()]
    for name, values in (user.get("as-user-extra") or {}).items():
        headers += [(f"Impersonate-Extra-{quote(name, safe='')}", value) for value in values]
    return headers


def _lines(headers: list[tuple[str, str]]) -> str:
    for name, value in headers:
        if _CONTROL.search(str(value)):
            raise ValueError(f"the value of the header {name} has a line break or a control code")
    return "".join(f"{name}: {value}\r\n" for name, value in headers)


@lru_cache(maxsize=64)  # Connections are pooled by context, so an unchanged one must be the same.
def _tls_context(authority: str, identity: str, verify: bool) -> ssl.SSLContext:
    context = _trusting(authority) if authority else ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Go's CAs omit extensions that it demands.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if identity:
        with tempfile.NamedTemporaryFile("w") as file:  # `ssl` reads keys from files only.
            file.write(identity)
            file.flush()
            context.load_cert_chain(file.name)
    return context


def _trusting(authority: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for certificate in _blocks(authority, "CERTIFICATE"):
        with suppress(ssl.SSLError, TypeError):  # One bad certificate spoils no bundle.
            context.load_verify_locations(cadata=certificate)
    if not context.cert_store_stats()["x509"]:
        raise ValueError("its certificate-authority holds no certificate in PEM")
    return context
