"""A user's status keeps an old error message after a reconcile has succeeded."""

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Status, testing

REPORT = "https://github.com/keycloak/keycloak-operator/pull/579"
NAME = r"^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$"
GROUP = {"apiVersion": "keycloak.org/v1alpha1"}
REALM = GROUP | {"kind": "KeycloakRealm", "metadata": {"name": "basic"}}
USER = GROUP | {"kind": "KeycloakUser", "metadata": {"name": "ann"}, "spec": {"realm": "basic"}}
SAMPLES = [REALM, USER]


class KeycloakRealm(Resource, group="keycloak.org", version="v1alpha1"):
    status: Status


class UserSpec(Model):
    realm: str = Field(pattern=NAME)


class UserStatus(Status):
    message: str = ""


class KeycloakUser(Resource, group="keycloak.org", version="v1alpha1"):
    spec: UserSpec
    status: UserStatus


class Keycloak:
    async def put(self, user: str, realm: str) -> None: ...
    async def remove(self, user: str) -> None: ...


class FakeKeycloak:
    def __init__(self) -> None:
        self.users: dict[str, str] = {}

    async def put(self, user: str, realm: str) -> None:
        self.users[user] = realm

    async def remove(self, user: str) -> None:
        self.users.pop(user, None)

    def inventory(self) -> list[str]:
        return sorted(f"{user} in {realm}" for user, realm in self.users.items())


def make(fixed: bool) -> Controller:
    users = Controller(
        KeycloakUser, services={Keycloak: Keycloak()}, fakes={Keycloak: FakeKeycloak}
    )
    users.watches(KeycloakRealm, named_by="spec.realm")

    @users.reconcile
    async def reconcile(user: KeycloakUser, ctx: Context) -> None:
        if await ctx.get(KeycloakRealm, user.spec.realm) is None:
            await remove(user, ctx)
            user.status.message = f"there is no realm {user.spec.realm}"
            ctx.set_condition("Ready", False, "Failing")
            return
        key = f"{user.metadata.namespace}/{user.metadata.name}"
        await ctx.service(Keycloak).put(key, user.spec.realm)
        ctx.set_condition("Ready", True, "Reconciled")
        if fixed:
            user.status.message = ""

    @users.finalize
    async def remove(user: KeycloakUser, ctx: Context) -> None:
        await ctx.service(Keycloak).remove(f"{user.metadata.namespace}/{user.metadata.name}")

    return users


def check(*controllers) -> None:
    assert not testing.simulate([USER, REALM], *controllers).get(KeycloakUser, "ann").status.message
