"""Alembic runs this file. The caller owns the connection, its transaction and the lock."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
