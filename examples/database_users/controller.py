from psycopg.errors import DependentObjectsStillExist

from wakeline import Context, Controller, Metadata, PermanentError, Poll, ReconcileError
from wakeline.kinds import Secret

from .fake import FakePostgres
from .model import LONGEST_ROLE, DatabaseUser
from .postgres import Postgres, open_postgres

users = Controller(
    DatabaseUser, owns=[Secret], services={Postgres: open_postgres}, fakes={Postgres: FakePostgres}
)


@users.reconcile
async def provide(user: DatabaseUser, ctx: Context) -> Poll:
    if len(user.role) > LONGEST_ROLE:  # Postgres would cut it short, and it could be another's.
        raise PermanentError(f"{user.role} is too long for a role", reason="NameTooLong")
    stored = await ctx.get(Secret, user.metadata.name)
    password = (stored and stored.text("password")) or await ctx.password()
    # The Secret comes first: after a crash, it is the only place that knows the password.
    entries = {"username": user.role, "password": password}
    secret = Secret(metadata=Metadata(name=user.metadata.name), string_data=entries)
    await ctx.ensure(secret)
    if not await ctx.service(Postgres).accepts(user.role, password):
        await ctx.service(Postgres).set_role(user.role, password)
    ctx.set_condition("Ready", True, "Provided")
    return Poll(after=300)  # Postgres tells nobody when a role is changed by hand.


@users.finalize
async def remove(user: DatabaseUser, ctx: Context) -> None:
    try:
        if len(user.role) <= LONGEST_ROLE:
            await ctx.service(Postgres).drop_role(user.role)
    except DependentObjectsStillExist as error:
        why = f"the role is still the {error.diag.message_detail}: drop or reassign that"
        raise ReconcileError(why, reason="OwnsData") from None
