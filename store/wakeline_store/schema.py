"""Bringing a store to today's version. The caller owns the transaction and the lock."""

from typing import Any

import sqlalchemy as sql

from wakeline_store import tables

VERSIONS = ("1", "2", "3", "4", "5")
"""Those in `migrations/versions/`, oldest first."""
CURRENT = VERSIONS[-1]

_STAMP = sql.Table(
    "wakeline_schema",
    sql.MetaData(),
    sql.Column("version_num", sql.String(32), primary_key=True),
)
"""As Alembic makes it."""


def version_of(connection: sql.Connection) -> str | None:
    if not sql.inspect(connection).has_table(_STAMP.name):
        return None
    found: str | None = connection.scalar(sql.select(_STAMP.c.version_num))
    return found


def live_workers(connection: sql.Connection, now: sql.ColumnElement[Any]) -> list[str]:
    """Of every installation. Each version has these columns."""
    workers = tables.workers.c
    alive = sql.select(workers.id, workers.installation).where(workers.expires > now)
    return sorted(f"{id} of {installation}" for id, installation in connection.execute(alive))


def create(connection: sql.Connection) -> None:
    """In an empty store."""
    tables.metadata.create_all(connection)
    _STAMP.create(connection, checkfirst=True)
    connection.execute(sql.insert(_STAMP).values(version_num=CURRENT))


def upgrade(connection: sql.Connection, to: str = CURRENT) -> None:
    # Here, since few starts need it, and it would cost each worker 15 MB.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": _STAMP.name})
    config.set_main_option("script_location", "wakeline_store:migrations")
    command.upgrade(config, to)
