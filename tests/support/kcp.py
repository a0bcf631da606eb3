"""A gateway that serves kcp's paths in front of real API servers. It is not kcp.

Each server stands for a shard. A workspace's namespace `default` is a namespace of the shard's
server, named after the workspace. These follow kcp's source (commit dac74f595):

- the wildcard refuses a namespace with 400;
- bindings are always readable, and a workspace without one answers 403;
- a body without a kind gets 400.

These were seen on kcp v0.32.3, which `make test-kcp` runs:

- endpoints appear with the first binding, and the wildcard annotates each object;
- the first list of a kind gets 429, though that was in a workspace, and here it is the wildcard;
- while it starts, a workspace's path is "not found", and the virtual workspace answers 403.
"""

import json
import re
import ssl
from functools import partial

import aiohttp
from aiohttp import web

from tests.support.proxies import Background, trusting
from wakeline.localstack.ports import free_port

EXPORT = "wakeline"


def _status(code, message, **details):
    status = {"kind": "Status", "code": code, "message": message, "details": details}
    return web.json_response(status, status=code)


_DENIED = partial(_status, 403, "forbidden: access denied")
_UNKNOWN_PATH = partial(
    _status,
    404,
    'workspaces.tenancy.kcp.io "root:provider" not found',
    group="tenancy.kcp.io",
    kind="workspaces",
    name="root:provider",
)


class Gateway(Background):
    def __init__(self, *shards):
        """The first shard's server also stands for the export's own workspace."""
        self._shards = shards
        self._trust = [trusting(each) for each in shards]
        self.bindings = {}
        """Each workspace's shard."""
        self.has_slices = True
        self.is_starting = False
        self.seen = []
        self._listed = set()
        super().__init__()

    async def _open(self):
        identity = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        identity.load_cert_chain(*self._shards[0].keys)
        server = web.Server(self._handle, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(
            self._runner, "127.0.0.1", port := free_port(), ssl_context=identity
        ).start()
        self._root = f"https://127.0.0.1:{port}"
        self.url = f"{self._root}/clusters/root:provider"
        connector = aiohttp.TCPConnector(limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())

    async def _close(self):
        await self._runner.cleanup()
        await self._session.close()

    async def _handle(self, request):
        self.seen.append(f"{request.method} {request.path}")
        if request.headers.get("Authorization") != f"Bearer {self._shards[0].token}":
            return web.Response(status=401)
        if self.is_starting:
            return _UNKNOWN_PATH() if request.path.startswith("/clusters/") else _DENIED()
        if home := re.fullmatch(r"/clusters/root:provider(/.*)", request.path):
            return self._about_export(home[1]) or await self._forward(request, 0, home[1], None)
        found = re.fullmatch(
            rf"/(\d)/services/apiexport/p1/{EXPORT}/clusters/([^/]+)(/.*)", request.path
        )
        shard, workspace, path = int(found[1]), found[2], found[3]
        members = [name for name, home in self.bindings.items() if home == shard]
        if workspace == "*" and path.endswith("/apibindings"):
            ready = {"conditions": [{"type": "Ready", "status": "True"}]}
            items = [{"metadata": _of(name, {"name": EXPORT}), "status": ready} for name in members]
            head = {"apiVersion": "apis.kcp.io/v1alpha2", "kind": "APIBindingList", "metadata": {}}
            return web.json_response(head | {"items": items})
        if workspace == "*":
            if "/namespaces/" in path:
                return web.Response(status=400)
            if "limit" in request.query and (shard, path) not in self._listed:
                self._listed.add((shard, path))
                return _status(429, "storage is (re)initializing", retryAfterSeconds=1)
            return await self._forward(request, shard, path, members)
        if workspace not in members:
            return _DENIED()
        if request.method == "POST" and not {"apiVersion", "kind"} <= (await request.json()).keys():
            return web.json_response({"message": "Object 'Kind' is missing"}, status=400)
        if "/namespaces/" not in path:
            path = "/namespaces/default/".join(path.rsplit("/", 1))
        path = path.replace("/namespaces/default/", f"/namespaces/{workspace}/")
        return await self._forward(request, shard, path, [workspace])

    def _about_export(self, path):
        shards = sorted(set(self.bindings.values()))
        urls = [{"url": f"{self._root}/{n}/services/apiexport/p1/{EXPORT}"} for n in shards]
        api = "/apis/apis.kcp.io/v1alpha1"
        answers = {api: {"resources": [{"name": "apiexports"}]}}
        if self.has_slices:
            answers[f"{api}/apiexportendpointslices/{EXPORT}"] = {"status": {"endpoints": urls}}
        older = {} if self.has_slices else {"virtualWorkspaces": urls}
        answers[f"{api}/apiexports/{EXPORT}"] = {"status": older}
        return web.json_response({"metadata": {}} | answers[path]) if path in answers else None

    async def _forward(self, request, shard, path, workspaces):
        api, body = self._shards[shard], await request.read()
        if workspaces:
            body = body.replace(b'"namespace":"default"', f'"namespace":"{workspaces[0]}"'.encode())
        headers = {k: v for k, v in request.headers.items() if k in ("Accept", "Content-Type")}
        headers["Authorization"] = f"Bearer {api.token}"
        options = {"params": request.query, "data": body or None, "headers": headers}
        options["ssl"] = self._trust[shard]
        async with self._session.request(request.method, api.url + path, **options) as answer:
            if not answer.ok or workspaces is None:
                return web.Response(status=answer.status, body=await answer.read())
            if "watch" not in request.query:
                document = await answer.json()
                if "items" in document:
                    items = (_translated(each, workspaces) for each in document["items"] or ())
                    document["items"] = list(filter(None, items))
                return web.json_response(_translated(document, workspaces))
            await (stream := web.StreamResponse()).prepare(request)
            async for line in answer.content:
                change = json.loads(line)
                bound = [name for name, home in self.bindings.items() if home == shard]
                if _translated(change["object"], bound):
                    await stream.write(json.dumps(change).encode() + b"\n")
            return stream


def _of(workspace, metadata):
    return metadata | {
        "annotations": metadata.get("annotations", {}) | {"kcp.io/cluster": workspace}
    }


def _translated(document, workspaces):
    if (home := document.get("metadata", {}).get("namespace")) in workspaces:
        document["metadata"] = _of(home, document["metadata"]) | {"namespace": "default"}
    elif home:
        return None
    return document
