"""No webhook of ours keeps Wakeline from starting, or fails a write while its authority changes."""

import base64

from tests.support.waiting import until
from tests.system.test_one_deployment import HOOKED
from wakeline.localstack import certificates
from wakeline.localstack.ports import free_port

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
OF_SECRETS = """
from wakeline import Controller, Denied
from wakeline.kinds import Secret

secrets = Controller(Secret)

@secrets.reconcile
async def reconcile(secret, ctx):
    pass

@secrets.validate
def validate(secret, old):
    if secret.metadata.name == "bad":
        raise Denied("a bad name")
"""


def hooked(site, cleanup, controller, port, *words):
    """Returns the path of its configuration."""
    flags = [f"--webhook-url=https://127.0.0.1:{port}", f"--namespace={site.name}", *words]
    site.command("install", f"--controller={controller}", *flags)
    [name] = (
        x["metadata"]["name"]
        for x in site.kube.get(CONFIGURATIONS)["items"]
        if site.name in x["metadata"]["name"]
    )
    cleanup.callback(site.kube.delete, path := f"{CONFIGURATIONS}/{name}")
    return path


def test_a_webhook_on_secrets_lets_our_own_secret_through(site, cleanup):
    (file := site.folder / "secrets_.py").write_text(OF_SECRETS)
    hooked(site, cleanup, file, port := free_port())
    path = site.objects("v1", "Secret").path

    def answer(name):
        return site.kube.call("POST", f"{path}?dryRun=All", {"metadata": {"name": name}})

    until(lambda: answer("good").status_code == 500)
    flags = [f"--webhook-listen={port}", site.kubeconfig()]
    file_of_account = flags[1].partition("=")[2]
    site.kube.kubectl(
        "--kubeconfig",
        file_of_account,
        "config",
        "set-context",
        "--current",
        "--namespace",
        site.name,
    )
    site.start("run", f"--controller={file}", *flags)
    until(lambda: "a bad name" in answer("bad").text)
    assert answer("good").ok
    assert [each["metadata"]["name"] for each in site.kube.get(path)["items"]] == [
        f"{site.name}-webhooks"
    ]


def test_no_write_fails_while_workers_have_different_authorities(site, cleanup):
    def worker(name, port):
        pair = certificates.ensure(site.folder, name)
        files = {"cert": pair.certificate, "key": pair.key, "ca": pair.certificate}
        flags = [f"--webhook-{flag}={file}" for flag, file in files.items()]
        return site.start("reconcile", f"--controller={HOOKED}", f"--webhook-listen={port}", *flags)

    def bundle():
        config = site.kube.get(path)["webhooks"][0]["clientConfig"]
        return base64.b64decode(config.get("caBundle", ""))

    def is_admitted():
        return site.kube.call("POST", f"{gadgets.path}?dryRun=All", gadgets.manifest("a")).ok

    path = hooked(site, cleanup, HOOKED, port := free_port())
    gadgets = site.objects("test.example.com/v1", "Gadget")
    worker("old", port)
    until(lambda: bundle() and is_admitted())
    new = worker("new", free_port())

    def is_new_one_serving():
        assert is_admitted()
        return new.probe("/readyz/webhooks")[0] == 200

    until(is_new_one_serving)
    assert bundle().count(b"BEGIN CERTIFICATE") == 2 and is_admitted()
