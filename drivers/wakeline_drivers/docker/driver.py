"""The driver's operations as Docker calls."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import docker

from wakeline import ReconcileError
from wakeline._internal.support import tasks
from wakeline.drivers.protocol import Blueprint, Owner, Server, Size, Usage
from wakeline_drivers import probing
from wakeline_drivers.docker import containers, stats
from wakeline_drivers.docker.engine import TIMEOUT, Engine, Refused
from wakeline_drivers.docker.images import Images
from wakeline_drivers.sampling import Samples

_STOP_GRACE = 5
_APPEARS_WITHIN = 5
_ENDINGS = {"type": "container", "event": ["die", "destroy", "pause", "unpause"]}


class DockerDriver:
    features = frozenset({"command", "env", "ports", "readiness.port"})

    def __init__(
        self,
        *,
        url: str | None = None,
        cert_path: str | None = None,
        publish_address: str = "127.0.0.1",
        timeout: int = TIMEOUT,
    ) -> None:
        """Without a `url`, DOCKER_HOST and its companions say where the engine is."""
        environment: Mapping[str, str] = os.environ
        if url:
            tls = {"DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": cert_path} if cert_path else {}
            environment = {"DOCKER_HOST": url, **tls}
        self._engine, self._publish_address = Engine(environment, timeout), publish_address
        self._images = Images(self._engine)
        self._samples = Samples()

    async def ping(self) -> None:
        await self._engine.call(lambda client: client.ping())

    async def version(self) -> tuple[str, str]:
        """The engine's name, Docker or Podman, and its version."""
        about = await self._engine.call(lambda client: client.version())
        is_podman = any("Podman" in each["Name"] for each in about.get("Components") or ())
        return "Podman" if is_podman else "Docker", about["Version"]

    async def changes(self) -> AsyncIterator[str]:
        events = await self._engine.call(lambda c: c.events(filters=_ENDINGS, decode=True))
        try:
            while event := await tasks.in_thread(lambda: next(events, None)):
                attributes = event["Actor"]["Attributes"]
                if owner := containers.owner_of(attributes.get("name", ""), attributes):
                    yield owner.uid
        finally:
            events.close()

    async def find(self, owner: Owner) -> Server | None:
        server = await self._inspect(owner.server_name)
        server = server or await self._inspect(containers.adopted_name(owner))
        return server if server and server.owner == owner else None

    async def servers(self, installation: str, cluster: str | None) -> list[Server]:
        named = {"name": f"^/?wl-{installation}[-_]"}
        listed = await self._engine.call(lambda c: c.containers(all=True, filters=named))
        found = []
        for each in listed:
            owner = containers.owner_of(each["Names"][0], each["Labels"] or {})
            if owner and owner.installation == installation and cluster in (None, owner.cluster):
                found.append(await self._inspect(each["Id"]))
        return list(filter(None, found))

    async def usage(self, server: Server) -> Usage | None:
        counters = await self._unless_gone(
            lambda c: c.stats(server.id, stream=False, one_shot=True)
        )
        return self._samples.usage(
            server.id, stats.sample(counters or {}, time.monotonic()), server.size
        )

    async def prepare(self, image: str) -> bool:
        return await self._images.prepare(image)

    async def check_disk(self, image: str, disk: int) -> None:
        """Never asked: a container has no disk of its own."""

    async def create(self, owner: Owner, blueprint: Blueprint) -> Server:
        try:
            await self._engine.call(lambda client: self._create(client, owner, blueprint))
        except Refused as error:
            if error.status != 409 and "is already in use" not in str(error):  # Podman's is a 500.
                raise
        # The engine reserves a name a moment before it shows the container.
        for _ in range(_APPEARS_WITHIN * 10):
            if details := await self._details(owner.server_name):
                break
            await asyncio.sleep(0.1)
        else:
            raise ReconcileError("the container was removed meanwhile", reason="ServerGone")
        if (server := containers.as_server(details)) and server.owner == owner:
            return server
        raise ReconcileError(
            f"a container that is not this VM's is named {owner.server_name}: rename or remove it",
            reason="NameTaken",
        )

    async def start(self, server: Server) -> Server:
        await self._engine.call(lambda client: client.start(server.id))
        return await self._require(server)

    async def resize(self, server: Server, size: Size) -> Server:
        def update(client: docker.APIClient) -> None:
            host = client.inspect_container(server.id)["HostConfig"]
            # Podman shows a quota as NanoCpus too, and ignores NanoCpus in an update.
            in_nano_cpus = bool(host["NanoCpus"] and not host["CpuQuota"])
            # The SDK's own `update_container` knows no NanoCpus.
            url = f"{client.base_url}/v{client.api_version}/containers/{server.id}/update"
            limits = containers.limits(size, in_nano_cpus=in_nano_cpus)
            if not (answer := client.post(url, json=limits, timeout=client.timeout)).ok:
                raise Refused(answer.json()["message"], answer.status_code)

        await self._engine.call(update)
        return await self._require(server)

    async def stop(self, server: Server) -> None:
        await self._unless_gone(lambda client: client.stop(server.id, timeout=_STOP_GRACE))

    async def remove(self, server: Server) -> None:
        await self._unless_gone(lambda c: c.remove_container(server.id, v=True, force=True))

    async def probe(self, server: Server, port: int | None) -> bool:
        """At its own address: the engine's proxy takes any connection to a published port."""
        return port is not None and await probing.takes_connections(server.addresses, port)

    def logs(self, server: Server, *, follow: bool) -> AsyncIterator[bytes]:
        return self._output(lambda client: client.logs(server.id, stream=True, follow=follow))

    def attach(self, server: Server, typed: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """What is typed goes nowhere. An open input would keep a shell's container from ending."""
        return self._output(lambda client: client.attach(server.id, stream=True))

    async def adopt(self, owner: Owner, container_id: str, *, dry_run: bool) -> None:
        """Rename a container of controller101's, which goes on running."""
        details = await self._details(container_id) if container_id.isalnum() else None
        if details is None or details["Id"] != container_id:
            raise ReconcileError("this engine has no container with its status.server.id")
        if details["Name"] != f"/{owner.name}":
            raise ReconcileError(f"its container is named {details['Name'][1:]}, and not after it")
        if not dry_run:
            await self._engine.call(
                lambda c: c.rename(container_id, containers.adopted_name(owner))
            )

    async def _output(self, open: Callable[[docker.APIClient], Any]) -> AsyncIterator[bytes]:
        stream = await self._engine.call(open)
        try:
            yield b""
            while (chunk := await tasks.in_thread(lambda: next(stream, None))) is not None:
                yield chunk
        finally:
            stream.close()

    def _create(self, client: docker.APIClient, owner: Owner, blueprint: Blueprint) -> None:
        published: Any = {
            f"{each.port}/{each.protocol}": (self._publish_address, each.host_port)
            for each in blueprint.ports
        }
        host = client.create_host_config(
            security_opt=["no-new-privileges"], port_bindings=published
        )
        host.update(containers.limits(blueprint.size))
        client.create_container(
            blueprint.image,
            name=owner.server_name,
            hostname=owner.name[:63].rstrip(".-"),
            entrypoint=blueprint.command,
            environment=blueprint.env,
            ports=[(each.port, each.protocol) for each in blueprint.ports],
            labels=containers.labels(owner, blueprint.revision),
            host_config=host,
            use_config_proxy=False,  # It would hand the operator's proxy password to a tenant.
        )

    async def _require(self, server: Server) -> Server:
        if (found := await self._inspect(server.id)) is None:
            raise ReconcileError("the container was removed meanwhile", reason="ServerGone")
        return found

    async def _inspect(self, reference: str) -> Server | None:
        details = await self._details(reference)
        return containers.as_server(details) if details else None

    async def _details(self, reference: str) -> Any:
        return await self._unless_gone(lambda client: client.inspect_container(reference))

    async def _unless_gone(self, work: Callable[[docker.APIClient], Any]) -> Any:
        try:
            return await self._engine.call(work)
        except Refused as error:
            if error.status == 404:
                return None
            raise
