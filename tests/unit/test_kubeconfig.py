"""Finding the cluster, and the credentials for it."""

import os

import pytest
import yaml

from wakeline.errors import SetupError
from wakeline.kube import config
from wakeline.kube.cluster import Cluster


def write(file, name, **cluster):
    document = {
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid", **cluster}}],
        "users": [{"name": name, "user": {"tokenFile": "token"}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }
    file.write_text(yaml.safe_dump(document))
    return str(file)


def test_the_first_file_chooses_the_context_and_paths_are_its_own(tmp_path, monkeypatch):
    files = [write(tmp_path / name, name) for name in ("first", "second")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([str(tmp_path / "absent"), *files]))
    assert config.find(None).server == "https://first.invalid"
    assert config.find(None, "second").user == {"tokenFile": str(tmp_path / "token")}
    with pytest.raises(SetupError, match="it has: first, second"):
        config.find(None, "third")


@pytest.mark.parametrize("text", ["token: [hunter2", "hunter2", "users: hunter2", "- hunter2"])
def test_a_broken_file_is_named_and_not_quoted(tmp_path, text):
    (file := tmp_path / "config").write_text(text)
    with pytest.raises(SetupError, match=str(file)) as raised:
        config.find(str(file))
    assert "hunter2" not in str(raised.value)


async def test_a_proxy_of_an_unknown_kind_is_refused_rather_than_bypassed(tmp_path):
    file = write(tmp_path / "config", "a", **{"proxy-url": "ftp://u:hunter2@127.0.0.1:1"})
    with pytest.raises(SetupError, match="proxy-url is not like") as raised:
        Cluster(config.find(file))
    assert "hunter2" not in str(raised.value)


async def test_a_pods_service_account_is_used_when_there_is_no_file(site, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(site.plane.api.token)
    (tmp_path / "namespace").write_text("home")
    (tmp_path / "ca.crt").write_text(site.plane.api.keys.certificate.read_text())
    monkeypatch.setattr(config, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(site.plane.api.port))
    cluster = Cluster(config.find(None))
    uid = site.kube.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    assert (await cluster.identity(), cluster.default_namespace) == (uid, "home")
    await cluster.aclose()
