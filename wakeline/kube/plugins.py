"""Credentials that another program or server issues: exec plugins and OIDC. All of it blocks."""

import base64
import math
import os
import ssl
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from datetime import datetime

import orjson

from wakeline._internal.objects.documents import Json
from wakeline.errors import ApiError
from wakeline.kube.config import Access

_TIMEOUT = 30
_EXPIRY_MARGIN = 10


@dataclass(frozen=True)
class Issued:
    token: str = field(default="", repr=False)
    certificate: str = field(default="", repr=False)
    key: str = field(default="", repr=False)
    expires: float = math.inf


def run_exec_plugin(access: Access, authority: str) -> Issued:
    plugin = access.user["exec"]
    request: Json = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        request["cluster"] = _cluster_info(access, authority)
    info = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": request}
    given = {each["name"]: str(each.get("value", "")) for each in plugin.get("env", ())}
    name = f"the kubeconfig's credential plugin {plugin['command']}"
    try:
        output = subprocess.run(
            [
                plugin["command"],
                *("" if each is None else str(each) for each in plugin.get("args", ())),
            ],
            env=os.environ | given | {"KUBERNETES_EXEC_INFO": orjson.dumps(info).decode()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
            check=True,
        ).stdout
        return _from_exec_status(orjson.loads(output)["status"])
    except OSError as error:
        raise ApiError(f"cannot run {name}: {error.strerror}; install it") from None
    except (subprocess.SubprocessError, ValueError, KeyError, TypeError):
        # Its arguments and its output may both hold secrets.
        raise ApiError(f"{name} gave no credential: run `kubectl version` to see why") from None


def _cluster_info(access: Access, authority: str) -> Json:
    shared = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")
    info = {name: access.cluster[name] for name in shared if name in access.cluster}
    if authority:
        info["certificate-authority-data"] = base64.b64encode(authority.encode()).decode()
    for each in access.cluster.get("extensions") or ():
        if each["name"] == "client.authentication.k8s.io/exec":
            info["config"] = each["extension"]
    return info


def _from_exec_status(status: Json) -> Issued:
    expires = math.inf
    if stamp := status.get("expirationTimestamp"):
        expires = datetime.fromisoformat(stamp).timestamp() - _EXPIRY_MARGIN
    names = ("token", "clientCertificateData", "clientKeyData")
    token, certificate, key = (status.get(name) or "" for name in names)
    if not (token or (certificate and key)):
        raise ValueError("no credential")
    return Issued(token, certificate, key, expires)


def oidc_token(access: Access) -> Issued:
    provider = access.user["auth-provider"]
    if provider.get("name") != "oidc":
        raise ApiError(
            f"kubectl dropped the auth-provider {provider.get('name')!r}: use its exec plugin"
        )
    token = provider["config"].get("id-token", "")
    if _expiry(token) <= time.time():
        try:
            tokens = _refresh(provider["config"])
        except (OSError, ValueError, KeyError):
            raise ApiError("the OIDC token expired and cannot be renewed: log in again") from None
        access.save_provider_tokens(tokens)
        token = tokens["id-token"]
    return Issued(token=token, expires=_expiry(token))


def _expiry(token: str) -> float:
    try:
        claims = orjson.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return float(claims["exp"]) - _EXPIRY_MARGIN
    except (ValueError, LookupError):
        return 0


def _refresh(config: Json) -> Json:
    import requests  # Slow, and few need it.

    discovery = f"{config['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration"
    form = {
        "grant_type": "refresh_token",
        "refresh_token": config["refresh-token"],
        "client_id": config["client-id"],
        "client_secret": config.get("client-secret", ""),
    }
    with tempfile.NamedTemporaryFile() as file:
        file.write(base64.b64decode(config.get("idp-certificate-authority-data", "")))
        file.flush()
        given = file.name if file.tell() else config.get("idp-certificate-authority")
        trust = given or ssl.get_default_verify_paths().cafile or True
        endpoint = requests.get(discovery, timeout=_TIMEOUT, verify=trust).json()["token_endpoint"]
        granted = requests.post(endpoint, form, timeout=_TIMEOUT, verify=trust).json()
    return {
        "id-token": granted["id_token"],
        "refresh-token": granted.get("refresh_token", config["refresh-token"]),
    }
