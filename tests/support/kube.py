"""A plain client for the tests' API server, which shares no code with the product's."""

import os
import subprocess

import requests

from tests.support.waiting import until
from wakeline.localstack import binaries

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


class Kube:
    def __init__(self, api):
        self.api = api
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = str(api.keys.certificate)
        self._session.headers["Authorization"] = f"Bearer {api.token}"

    def call(self, method, path, body=None, patch_type="merge-patch"):
        kind = f"application/{patch_type}+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind}
        url = self.api.url + path
        return self._session.request(method, url, json=body, headers=headers, timeout=20)

    def get(self, path):
        response = self.call("GET", path)
        return None if response.status_code == 404 else _checked(response)

    def create(self, path, body):
        return _checked(self.call("POST", path, body))

    def patch(self, path, body):
        return _checked(self.call("PATCH", path, body))

    def delete(self, path):
        return _checked(self.call("DELETE", path))

    def install(self, crd):
        self.call("POST", CRDS, crd)
        spec = crd["spec"]
        path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}"
        until(lambda: spec["names"]["kind"] in str(self.get(path)))
        until(lambda: self.get(f"{path}/{spec['names']['plural']}"))

    def uninstall(self, crd):
        """Objects with a finalizer, which a failed test may have left, hold it up."""
        self.delete(path := f"{CRDS}/{crd['metadata']['name']}")
        until(lambda: self.get(path) is None)

    def new_token(self, namespace, account):
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        self.call("POST", accounts, {"metadata": {"name": account}})
        return self.create(f"{accounts}/{account}/token", {"spec": {}})["status"]["token"]

    def kubectl(self, *words, input=None, check=True):
        home = self.api.kubeconfig.parent
        done = subprocess.run(
            [binaries.fetched("kubectl"), f"--kubeconfig={self.api.kubeconfig}", *map(str, words)],
            input=input,
            capture_output=True,
            text=True,
            env={"PATH": os.environ["PATH"], "HOME": str(home)},
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout if check else done.stderr

    def shell(self, commands, folder):
        """Commands as the manual has them, with `kubectl` on this server."""
        path = f"{binaries.fetched('kubectl').parent}:{os.environ['PATH']}"
        variables = {"PATH": path, "HOME": str(folder), "KUBECONFIG": str(self.api.kubeconfig)}
        words = ["sh", "-ec", commands]
        return subprocess.run(words, cwd=folder, env=variables, capture_output=True, text=True)


def _checked(response):
    assert response.ok, response.text
    return response.json()
