"""Webhooks for a private API server: on loopback, behind a token, with their own certificate."""

import secrets
from pathlib import Path

from wakeline.localstack import certificates
from wakeline.localstack.ports import free_port
from wakeline.runtime.options import WebhookOptions
from wakeline.runtime.webhooks.registration import Address


class LocalWebhooks:
    def __init__(self, folder: Path, installation: str) -> None:
        self.port = free_port()
        self.token = secrets.token_urlsafe(24)
        self.keys = certificates.ensure(folder, "webhooks")
        self.address = Address(
            installation=installation,
            url=f"https://127.0.0.1:{self.port}/{self.token}",
            authority=self.keys.certificate.read_bytes(),
        )
        self.options = WebhookOptions(
            webhook_listen=("127.0.0.1", self.port),
            webhook_cert=self.keys.certificate,
            webhook_key=self.keys.key,
            webhook_token=self.token,
        )

    @property
    def variables(self) -> dict[str, str]:
        """The same, for a worker's process and for `wakeline install`."""
        return {
            "WAKELINE_WEBHOOK_LISTEN": str(self.port),
            "WAKELINE_WEBHOOK_CERT": str(self.keys.certificate),
            "WAKELINE_WEBHOOK_KEY": str(self.keys.key),
            "WAKELINE_WEBHOOK_CA": str(self.keys.certificate),
            "WAKELINE_WEBHOOK_TOKEN": self.token,
            "WAKELINE_WEBHOOK_URL": self.address.url,
        }
