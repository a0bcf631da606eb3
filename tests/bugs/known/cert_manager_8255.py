"""An Issuer is marked Ready although the Secret of its DNS solver, or the key in it, is missing."""

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Status, testing
from wakeline.kinds import Secret

REPORT = "https://github.com/cert-manager/cert-manager/pull/8255"
TOKEN = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "dns"},
    "stringData": {"token": "an-example-token"},
}
ISSUER = {
    "apiVersion": "certs.example.com/v1",
    "kind": "Issuer",
    "metadata": {"name": "acme"},
    "spec": {"solvers": [{"token": {"name": "dns", "key": "token"}}]},
}
SAMPLES = [TOKEN, ISSUER]


class KeyRef(Model):
    name: str = Field(pattern=r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", max_length=63)
    key: str = Field(min_length=1)


class Solver(Model):
    token: KeyRef


class IssuerSpec(Model):
    account_binding: KeyRef | None = None
    solvers: list[Solver]


class Issuer(Resource, group="certs.example.com", version="v1"):
    spec: IssuerSpec
    status: Status


def make(fixed: bool) -> Controller:
    controller = Controller(Issuer)
    controller.watches(Secret, named_by="spec.accountBinding.name")
    controller.watches(Secret, named_by="spec.solvers.token.name")

    @controller.reconcile
    async def reconcile(issuer: Issuer, ctx: Context) -> None:
        needed = [("InvalidAccount", issuer.spec.account_binding)]
        if fixed:
            needed += [("InvalidSolver", solver.token) for solver in issuer.spec.solvers]
        for reason, ref in needed:
            if ref is None:
                continue
            secret = await ctx.get(Secret, ref.name)
            if secret is None or ref.key not in (secret.data or {}):
                ctx.set_condition("Ready", False, reason, f"no key {ref.key} in Secret {ref.name}")
                return
        ctx.set_condition("Ready", True, "Verified")

    return controller


def check(*controllers) -> None:
    conditions = testing.simulate([ISSUER], *controllers).get(Issuer, "acme").status.conditions
    assert [each.reason for each in conditions] == ["InvalidSolver"]
