"""The certificate authorities that an installation's workers share, and their rotation. No I/O.

The API server trusts every authority that has not expired. A new one is made long before the last
expires, and signs only once it has had time to reach the API server. So no request meets a
certificate that it does not trust. Each worker signs its own, and stores it nowhere.
"""

import base64
import ipaddress
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from wakeline._internal.objects.documents import Json

LIFETIME = timedelta(days=365)
RENEW_BEFORE = timedelta(days=120)
TRUSTED_WITHIN = timedelta(hours=1)

FORMAT = "wakeline/format"
"""The Secret's annotation."""

_CLOCK_SKEW = timedelta(days=1)
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Authority:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @property
    def made(self) -> datetime:
        return self.certificate.not_valid_before_utc + _CLOCK_SKEW

    @property
    def expires(self) -> datetime:
        return self.certificate.not_valid_after_utc


def rotated(stored: Sequence[Authority], now: datetime) -> list[Authority]:
    """Oldest first."""
    valid = sorted((each for each in stored if each.expires > now), key=lambda each: each.made)
    if not valid or valid[-1].expires - now < RENEW_BEFORE:
        valid.append(_new_authority(now))
    return valid


def signer(authorities: Sequence[Authority], now: datetime) -> Authority:
    settled = [each for each in authorities if now - each.made >= TRUSTED_WITHIN]
    return settled[-1] if settled else authorities[0]


def bundle(authorities: Iterable[Authority]) -> bytes:
    return b"".join(each.certificate.public_bytes(_PEM) for each in authorities)


def issue(authority: Authority, hosts: Iterable[str]) -> bytes:
    """A server's key and certificate, in PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    certificate = (
        _builder(_named("wakeline-webhooks"), key, authority.made, authority.expires)
        .issuer_name(authority.certificate.subject)
        .add_extension(x509.SubjectAlternativeName(map(_host, sorted(hosts))), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .add_extension(issuer, critical=False)
        .sign(authority.key, hashes.SHA256())
    )
    return _private(key) + certificate.public_bytes(_PEM)


def as_data(authorities: Iterable[Authority]) -> Json:
    """For a Secret."""
    return {
        f"{each.certificate.serial_number:x}.pem": base64.b64encode(
            _private(each.key) + bundle([each])
        ).decode()
        for each in authorities
    }


def from_data(data: Json) -> list[Authority]:
    """Raises `ValueError` for an entry that is not one of ours."""
    found = []
    for pem in map(base64.b64decode, data.values()):
        key = serialization.load_pem_private_key(pem, password=None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError("the key is of another type")
        found.append(Authority(x509.load_pem_x509_certificate(pem), key))
    return found


def _new_authority(now: datetime) -> Authority:
    key, name = ec.generate_private_key(ec.SECP256R1()), _named(f"wakeline {now:%Y-%m-%d %H:%M}")
    certificate = (
        _builder(name, key, now, now + LIFETIME)
        .issuer_name(name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return Authority(certificate, key)


def _builder(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, start: datetime, end: datetime
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder(
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
        )
        .not_valid_before(start - _CLOCK_SKEW)
        .not_valid_after(end)
    )


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _private(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
