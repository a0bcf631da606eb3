"""The generated Secret is not watched, so an edit to it is not undone."""

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Secret

REPORT = "https://github.com/craftypath/sops-operator/pull/4"
SAMPLES = [
    {
        "apiVersion": "crafty.example.com/v1",
        "kind": "SealedFile",
        "metadata": {"name": "keys"},
        "spec": {"encrypted": "drowssap"},
    }
]


class FileSpec(Model):
    encrypted: str


class SealedFile(Resource, group="crafty.example.com", version="v1"):
    spec: FileSpec
    status: Status


def make(fixed: bool) -> Controller:
    files = Controller(SealedFile, **{"owns" if fixed else "writes": [Secret]})

    @files.reconcile
    async def unseal(file: SealedFile, ctx: Context) -> None:
        named = Metadata(name=file.metadata.name)
        if not fixed:
            owner = {
                "apiVersion": "crafty.example.com/v1",
                "kind": "SealedFile",
                "name": named.name,
                "uid": file.metadata.uid,
                "controller": True,
            }
            named = Metadata(name=named.name, owner_references=[owner])
        await ctx.ensure(Secret(metadata=named, string_data={"file": file.spec.encrypted[::-1]}))
        ctx.set_condition("Ready", True, "Unsealed")

    return files


def check(*controllers) -> None:
    ending = testing.simulate(
        [
            *SAMPLES,
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": "keys"},
                "stringData": {"file": "tampered"},
            },
        ],
        *controllers,
    )
    assert ending.get(Secret, "keys").text("file") == "password"
