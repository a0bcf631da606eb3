"""A controller that is careless with a sensitive field in every way that it can be."""

import base64

from wakeline import Controller, Model, Resource, Sensitive, Status


class AccountSpec(Model):
    password: Sensitive[str]
    notes: str = ""
    careless: bool = True


class Account(Resource, group="test.example.com", version="v1"):
    spec: AccountSpec
    status: Status


class Directory:
    async def log_in(self, header: str) -> Sensitive[str]:
        return "session-" + base64.b64decode(header.split()[1]).decode()[::-1]


accounts = Controller(Account, services={Directory: Directory()})


@accounts.reconcile
async def reconcile(account, ctx):
    password = account.spec.password
    token = await ctx.service(Directory).log_in(
        f"Basic {base64.b64encode(password.encode()).decode()}"
    )
    ctx.state["seen"] = [password, token]
    ctx.log(f"using {token}")
    ctx.event("LoggedIn", f"with {password}")
    if account.spec.careless:
        raise ValueError(f"bad password {password!r}")
    ctx.set_condition("Ready", True, "Short" if len(password) < 15 else "Long")
