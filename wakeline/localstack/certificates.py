"""Self-signed certificates for servers that only we talk to."""

import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from wakeline.localstack.private_files import write_private


class KeyPair(NamedTuple):
    certificate: Path
    key: Path


def ensure(folder: Path, name: str, hosts: Sequence[str] = ()) -> KeyPair:
    """It is its own authority, and serves both ends: trusting it means trusting its key alone."""
    pair = KeyPair(folder / f"{name}.crt", folder / f"{name}.key")
    if pair.certificate.exists() and pair.key.exists():
        return pair
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"wakeline-{name}")])
    names = [_alternative_name(host) for host in ("localhost", "127.0.0.1", *hosts)]
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    secret = key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, plain)
    write_private(pair.key, secret.decode())
    write_private(pair.certificate, certificate.public_bytes(pem).decode())
    return pair


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
