"""Finding the VM that a command names, with the caller's own kubeconfig."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from pydantic import ValidationError

from wakeline._internal.objects.documents import Json
from wakeline.controllers.vm import VirtualMachine
from wakeline.errors import SetupError
from wakeline.kube.cluster import Cluster
from wakeline.kube.clusters import Contexts
from wakeline.runtime.options import ClusterOptions

VMS = VirtualMachine.__kind__.path


@asynccontextmanager
async def one_cluster(where: ClusterOptions) -> AsyncIterator[Cluster]:
    if len(set(where.contexts)) > 1:
        raise SetupError("this command acts on one cluster: pass one --context")
    async with aclosing(Contexts(where.kubeconfig, where.contexts)) as clusters:
        yield clusters.homes[0]


async def require(cluster: Cluster, namespace: str | None, name: str) -> VirtualMachine:
    namespace = namespace or cluster.default_namespace
    if (found := await cluster.get(VMS, namespace, name)) is None:
        raise SetupError(
            f"the namespace {namespace} has no VM {name}: name another's like vm/shop/{name}"
        )
    return parsed(found)


def parsed(document: Json) -> VirtualMachine:
    try:
        return VirtualMachine.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise SetupError(f"the VM is not valid: {field}: {first['msg']}") from None
