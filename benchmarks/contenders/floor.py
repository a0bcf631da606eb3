"""The least that any controller must do: watch, and make the two writes. It keeps no promise."""

import asyncio
import ssl
import sys

import aiohttp
import orjson

from benchmarks.contenders import status

server, authority, token = sys.argv[1:]
API = f"{server}/apis/cloudnative.tw/v1alpha1"
MERGE = {"Content-Type": "application/merge-patch+json"}
FINALIZER = {"metadata": {"finalizers": ["finalizer.cloudnative.tw"]}}


async def write(session: aiohttp.ClientSession, waiting: asyncio.Queue[dict[str, str]]) -> None:
    while names := await waiting.get():
        url = f"{API}/namespaces/{names['namespace']}/virtualmachines/{names['name']}"
        for part, body in (("", FINALIZER), ("/status", {"status": status.active()})):
            async with session.patch(url + part, data=orjson.dumps(body), headers=MERGE) as answer:
                await answer.read()
                answer.raise_for_status()


async def watch(session: aiohttp.ClientSession, waiting: asyncio.Queue[dict[str, str]]) -> None:
    async with session.get(f"{API}/virtualmachines") as answer:
        listed = orjson.loads(await answer.read())
    for vm in listed["items"]:
        waiting.put_nowait(vm["metadata"])
    version = listed["metadata"]["resourceVersion"]
    while True:  # A busy server ends watches.
        url = f"{API}/virtualmachines?watch=true&resourceVersion={version}"
        async with session.get(url) as changes:
            async for change in (orjson.loads(line) async for line in changes.content):
                names = change["object"]["metadata"]
                version = names["resourceVersion"]
                if change["type"] == "ADDED":
                    waiting.put_nowait(names)


async def main() -> None:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=authority)),
        headers={"Authorization": f"Bearer {token}"},
        timeout=aiohttp.ClientTimeout(),
    ) as session:
        waiting = asyncio.Queue[dict[str, str]]()
        await asyncio.gather(watch(session, waiting), *(write(session, waiting) for _ in range(16)))


asyncio.run(main())
