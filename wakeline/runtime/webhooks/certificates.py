"""Keeping the webhooks' certificate current, and trusted by the API server."""

import asyncio
import base64
import math
import re
import ssl
import tempfile
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import OWN_LABEL
from wakeline._internal.support.health import Health
from wakeline.controller import Controller
from wakeline.errors import ApiError, Conflict, SetupError
from wakeline.kube.cluster import Cluster
from wakeline.kube.readiness import with_remedy
from wakeline.runtime.options import WebhookOptions
from wakeline.runtime.webhooks import authorities, registration
from wakeline.runtime.webhooks.authorities import Authority
from wakeline.runtime.webhooks.registration import Registered

PART = "webhooks"

_SECRETS = "v1/secrets"
_CHECK_EVERY = 10
_RETRY_AFTER = 1
_TRUSTED_WITHIN = 1
_ROTATION_LASTS = 3600
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


class _Unusable(Exception):
    """The message names the cause and the remedy."""


class Certificates:
    def __init__(
        self,
        controllers: Sequence[Controller[Any]],
        installation: str,
        clusters: Sequence[Cluster],
        given: WebhookOptions,
        health: Health,
    ) -> None:
        """The Secret is in the first cluster, in the namespace of the Pod or of the context."""
        self._registered = [
            each for one in controllers for each in registration.registered(one, installation)
        ]
        self._secret = clusters[0].default_namespace, registration.shared_name(installation)
        self._labels = {"labels": {OWN_LABEL: installation}}
        self._own_bundle: tuple[bytes, float] = b"", math.inf
        """That of `--webhook-ca`, and when the other authorities are due to go."""
        self._clusters = clusters
        self._given = given
        self._health = health
        self._loaded: object = None
        """What the certificate in use was made from."""
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.ready = asyncio.Event()
        health.expect(PART)
        if given.webhook_cert:
            try:
                self._load_files()
            except _Unusable as error:
                raise SetupError(str(error)) from None

    async def run(self) -> None:
        while True:
            problem = None
            try:
                await (self._follow_files() if self._given.webhook_cert else self._follow_secret())
            except Conflict:  # Another worker was first.
                await asyncio.sleep(_RETRY_AFTER)
                continue
            except ApiError as error:
                problem = with_remedy(error)
            except _Unusable as error:
                problem = str(error)
            if problem is None:
                self._health.ok(PART)
                self.ready.set()
            elif self.ready.is_set():  # The certificate that it has is still good.
                self._health.warn(PART, problem)
            else:
                self._health.fail(PART, problem)
            await asyncio.sleep(_RETRY_AFTER if problem else _CHECK_EVERY)

    async def _follow_files(self) -> None:
        """In a rotation, the workers get new files one by one. Each keeps the others trusted."""
        if self._given.webhook_ca:
            ours, now = _read(self._given.webhook_ca), time.monotonic()
            if ours != self._own_bundle[0]:
                self._own_bundle = ours, now + _ROTATION_LASTS
            is_over = now >= self._own_bundle[1]
            found = await self._read_registered()
            if await self._have_trusted(lambda old: _joined(b"" if is_over else old, ours), found):
                await asyncio.sleep(_TRUSTED_WITHIN)
            if is_over:
                self._own_bundle = ours, math.inf
        self._load_files()

    async def _follow_secret(self) -> None:
        now = datetime.now(UTC)
        found = await self._read_registered()
        shared = await self._rotate(now)
        await self._have_trusted(lambda old: authorities.bundle(shared), found)
        configs = (each for *_, document in found for each in registration.client_configs(document))
        signer, hosts = authorities.signer(shared, now), set(map(_host_of, configs))
        if self._loaded != (signer.certificate, hosts):
            self._load(authorities.issue(signer, hosts))
            self._loaded = signer.certificate, hosts

    async def _read_registered(self) -> list[tuple[Cluster, Registered, Json]]:
        found = []
        for cluster in self._clusters:
            for each in self._registered:
                document = await cluster.get(each.resource, "", each.name)
                if not (document and registration.client_configs(document)):
                    raise _Unusable(
                        f"the API server is not told to call them ({each.name}): apply "
                        "`wakeline manifests --deploy`, or run `wakeline install --webhook-url URL`"
                    )
                found.append((cluster, each, document))
        return found

    async def _rotate(self, now: datetime) -> list[Authority]:
        cluster, (namespace, name) = self._clusters[0], self._secret
        secret = await cluster.get(_SECRETS, namespace, name)
        stored = self._authorities_in(secret) if secret else []
        current = authorities.rotated(stored, now)
        data = authorities.as_data(current)
        if secret is None:
            metadata = {"name": name, "annotations": {authorities.FORMAT: "1"}} | self._labels
            body = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
            await cluster.create(_SECRETS, namespace, body)
        elif data.keys() != secret.get("data", {}).keys():
            patch = {"data": dict.fromkeys(secret.get("data", {})) | data}
            await cluster.patch(_SECRETS, namespace, name, _unless_changed(secret, patch))
        elif self.ready.is_set() and OWN_LABEL not in secret["metadata"].get("labels", ()):
            await cluster.patch(_SECRETS, namespace, name, {"metadata": self._labels})
        return current

    def _authorities_in(self, secret: Json) -> list[Authority]:
        try:
            if secret["metadata"].get("annotations", {}).get(authorities.FORMAT) == "1":
                return authorities.from_data(secret.get("data", {}))
        except (ValueError, TypeError):
            pass
        raise _Unusable(
            f"this Wakeline did not write the Secret {'/'.join(self._secret)}: delete it, "
            "or pass its files as --webhook-cert and --webhook-key"
        )

    async def _have_trusted(
        self, bundle: Callable[[bytes], bytes], found: list[tuple[Cluster, Registered, Json]]
    ) -> bool:
        """`bundle` is given the present one. Returns whether any has changed."""
        has_changed = False
        for cluster, each, document in found:
            configs = registration.client_configs(document)
            present = base64.b64decode(configs[0].get("caBundle", ""))
            wanted = base64.b64encode(bundle(present)).decode()
            if all(config.get("caBundle") == wanted for config in configs):
                continue
            for config in configs:
                config["caBundle"] = wanted
            if each.resource == registration.CRDS:
                patch = {"spec": {"conversion": document["spec"]["conversion"]}}
            else:
                patch = {"webhooks": document["webhooks"]}
            await cluster.patch(each.resource, "", each.name, _unless_changed(document, patch))
            has_changed = True
        return has_changed

    def _load_files(self) -> None:
        certificate, key = self._given.webhook_cert, self._given.webhook_key
        assert certificate and key
        if (pem := _read(key) + b"\n" + _read(certificate)) != self._loaded:
            try:
                self._load(pem)
            except ssl.SSLError:
                raise _Unusable(
                    f"{certificate} and {key} are not a certificate and its key: "
                    "give both in PEM, and the key without a passphrase"
                ) from None
            self._loaded = pem

    def _load(self, pem: bytes) -> None:
        """New connections get it. `ssl` reads a key from a file alone."""
        with tempfile.NamedTemporaryFile() as file:
            file.write(pem)
            file.flush()
            # On trial first: a failure would leave the one in use with half a pair.
            for context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.tls):
                context.load_cert_chain(file.name, password="")


def _joined(present: bytes, ours: bytes) -> bytes:
    """Nothing moves if all of ours are there, so that two workers never take turns."""
    known = _CERTIFICATE.findall(present.replace(b"\r", b""))
    lacking = [x for x in _CERTIFICATE.findall(ours.replace(b"\r", b"")) if x not in known]
    if not known:
        return ours
    return b"\n".join([*known, *lacking, b""]) if lacking else present


def _host_of(config: Json) -> str:
    if service := config.get("service"):
        return f"{service['name']}.{service['namespace']}.svc"
    return str(urlsplit(config["url"]).hostname)


def _unless_changed(document: Json, patch: Json) -> Json:
    return patch | {"metadata": {"resourceVersion": document["metadata"]["resourceVersion"]}}


def _read(file: Path) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise _Unusable(f"cannot read {file}: {error.strerror}") from None
