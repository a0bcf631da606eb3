"""The schema's history, as Alembic migrations. A released one never changes."""
