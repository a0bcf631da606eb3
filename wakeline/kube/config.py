"""Finding the cluster as kubectl does: the flag, $KUBECONFIG, ~/.kube/config, then the Pod."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from kubernetes.config.config_exception import ConfigException
from kubernetes.config.kube_config import ConfigNode, KubeConfigMerger

from wakeline._internal.objects.documents import Json, without_nulls
from wakeline.errors import SetupError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_SECTIONS = ("clusters", "contexts", "users")
_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Access:
    """One context of a kubeconfig, with its file names made absolute."""

    cluster: Json = field(repr=False)
    user: Json = field(repr=False)
    namespace: str = "default"
    files: tuple[Path, ...] = ()
    context: str | None = None

    @property
    def server(self) -> str:
        address = str(self.cluster["server"]).rstrip("/")
        return address if "://" in address else f"https://{address}"

    def reloaded(self) -> "Access":
        return _from_files(self.files, self.context) if self.files else self

    def save_provider_tokens(self, tokens: Json) -> None:
        """A refresh token may be good for one use only, so its successor must reach the file."""
        merger = _merge(self.files)
        user = _entry(merger, "user", _entry(merger, "context", self.context)["user"])
        user["auth-provider"]["config"].update(tokens)
        merger.save_changes()


def find(kubeconfig: str | None, context: str | None = None) -> Access:
    listed = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [Path(each).expanduser().absolute() for each in listed.split(os.pathsep) if each]
    if files := tuple(path for path in paths if _has_content(path)):
        return _from_files(files, context)
    if not kubeconfig and not context and "KUBERNETES_SERVICE_HOST" in os.environ:
        return _from_pod()
    raise SetupError(
        f"no kubeconfig at {listed}: pass --kubeconfig FILE, or start a local cluster "
        "with `wakeline up`"
    )


def _has_content(path: Path) -> bool:
    return path.is_fifo() or (path.is_file() and path.stat().st_size > 0)


def _from_pod() -> Access:
    if not (SERVICE_ACCOUNT / "token").exists():
        raise SetupError(
            "this Pod has no service-account token: set automountServiceAccountToken to true, "
            "or pass --kubeconfig FILE"
        )
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    return Access(
        cluster={
            "server": f"[{host}]:{port}" if ":" in host else f"{host}:{port}",
            "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt"),
        },
        user={"tokenFile": str(SERVICE_ACCOUNT / "token")},
        namespace=(SERVICE_ACCOUNT / "namespace").read_text().strip(),
    )


def _from_files(files: tuple[Path, ...], context: str | None) -> Access:
    merger = _merge(files)
    # The library lets the last file choose the context; kubectl lets the first.
    chosen = (each.get("current-context") for each in merger.config_files.values())
    context = context or next(filter(None, chosen), None)
    if context is None:
        raise SetupError(f"{files[0]} has no current context: pass --context NAME")
    entry = _entry(merger, "context", context)
    cluster = _entry(merger, "cluster", entry.get("cluster"))
    user = _entry(merger, "user", entry["user"]) if entry.get("user") else {}
    if not cluster.get("server"):
        raise SetupError(f"the cluster of context {context!r} has no server: add it to {files[0]}")
    if any(file.is_fifo() for file in files):  # As `--kubeconfig <(...)` gives: it reads once.
        files = ()
    return Access(cluster, user, entry.get("namespace") or "default", files, context)


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """libyaml's takes JSON that is indented with tabs. A name that looks like a date stays text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", yaml.SafeLoader.construct_yaml_str)


class _Merger(KubeConfigMerger):
    """The library's merge, of files as kubectl reads them: in UTF-16 too, and with nulls."""

    def load_config(self, path: str) -> None:
        document = next(yaml.load_all(Path(path).read_bytes(), _Loader), None)
        self.config_files[path] = config = without_nulls(document or {})
        if self.config is None:
            self.config_merged = ConfigNode(path, {name: [] for name in _SECTIONS}, path)
        for section in _SECTIONS:
            self._merge(section, config.get(section, []), path)


def _merge(files: tuple[Path, ...]) -> KubeConfigMerger:
    listed = os.pathsep.join(map(str, files))
    try:
        return _Merger(listed)
    except OSError as error:
        raise SetupError(f"cannot read {error.filename}: {error.strerror}") from None
    except (yaml.YAMLError, ConfigException, ValueError, LookupError, TypeError, AttributeError):
        # Not the error's own words: they quote the file, which holds credentials.
        raise SetupError(
            f"{listed} is not a valid kubeconfig: `kubectl config view` shows what is wrong"
        ) from None


def _entry(merger: KubeConfigMerger, section: str, name: str | None) -> Json:
    merged: Any = merger.config
    nodes = {node.value["name"]: node for node in merged.value[f"{section}s"]}
    if name not in nodes:
        known = ", ".join(nodes) or "none"
        raise SetupError(f"the kubeconfig has no {section} named {name!r}; it has: {known}")
    entry: Json = dict(nodes[name].value.get(section) or {})
    folder = Path(nodes[name].path).parent
    entry |= {key: str(folder / entry[key]) for key in _PATH_FIELDS if entry.get(key)}
    if os.sep in (command := (entry.get("exec") or {}).get("command", "")):
        entry["exec"] = entry["exec"] | {"command": str(folder / command)}
    return entry
