"""Answers other than yes or no, from the API server and from what stands in front of it."""

import logging
import secrets
from contextlib import aclosing

import pytest

from tests.support.servers import CHORES
from wakeline import ApiError
from wakeline.kube import config
from wakeline.kube.cluster import Cluster

CONFIGS = "v1/configmaps"


@pytest.fixture
async def behind_proxy(site, proxy):
    async with aclosing(Cluster(config.find(site.kubeconfig(proxy.url).partition("=")[2]))) as made:
        yield made


@pytest.mark.parametrize("status", [404, 409])
async def test_only_the_api_servers_word_means_that_an_object_is_gone(
    site, proxy, behind_proxy, status
):
    made = await behind_proxy.create(CONFIGS, site.name, {"metadata": {"name": "a"}})
    place = CONFIGS, site.name, "a", made["metadata"]["uid"]
    proxy.refuse("DELETE", status=status, text="<html>nginx</html>")
    with pytest.raises(ApiError):
        await behind_proxy.delete(*place)
    with pytest.raises(ApiError):
        await behind_proxy.delete("example.com/v1/unserved", *place[1:])
    for _ in range(2):
        await behind_proxy.delete(*place)
    assert await behind_proxy.get(*place[:3]) is None


def test_a_command_waits_when_it_is_told_to_and_follows_a_redirect(site, proxy):
    proxy.refuse("GET .*customresourcedefinitions/", status=429, headers={"Retry-After": "1"})
    path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/chores.test.example.com"
    moved = {"Location": site.plane.api.url + path}
    redirect = proxy.refuse(f"GET {path}$", status=307, headers=moved)
    site.command("install", f"--controller={CHORES}", site.kubeconfig(proxy.url))
    assert redirect.reached


async def test_a_warning_is_passed_on_and_a_list_that_is_large_enough_for_gzip_is_read(
    site, caplog
):
    async with site.plane.connect() as cluster:
        name = f"unknown{secrets.token_hex(2)}"
        with caplog.at_level(logging.WARNING, "wakeline"):
            body = site.chores.manifest("a", **{name: 1})
            await cluster.create("test.example.com/v1/chores", site.name, body)
        assert "the API server warns" in caplog.text and name in caplog.text

        data = {"a": "x" * 500_000}
        await cluster.create(CONFIGS, site.name, {"metadata": {"name": "a"}, "data": data})
        [listed] = await cluster.list_objects(CONFIGS, site.name, "")
        assert listed["data"] == data
