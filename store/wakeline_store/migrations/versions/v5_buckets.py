"""Each row is filed under its key's bucket, and a lease covers a range of buckets."""

import sqlalchemy as sql
from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, Text

from wakeline._internal.objects.buckets import bucket_of
from wakeline._internal.objects.identity import Key

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.drop_table("wakeline_leases")  # No worker is alive, so none of them stands.
    op.create_table(
        "wakeline_leases",
        Column("installation", Text, primary_key=True),
        Column("controller", Text, primary_key=True),
        Column("first_bucket", Integer, primary_key=True),
        Column("bucket_count", Integer, nullable=False),
        Column(
            "holder", Text, ForeignKey("wakeline_workers.id", ondelete="CASCADE"), nullable=False
        ),
        Column("token", Text, nullable=False),
    )
    connection = op.get_bind()
    earlier = sql.Table("wakeline_objects", sql.MetaData(), autoload_with=connection)
    rows = {}
    # After a change of the partition count, an object may have two rows. Keep one that has state.
    for found in sorted(connection.execute(sql.select(earlier)), key=lambda row: bool(row.state)):
        row = {name: value for name, value in found._asdict().items() if name != "partition"}
        row["bucket"] = bucket_of(Key(*found.key))
        rows[found.installation, found.controller, row["bucket"], found.uid] = row
    op.drop_table("wakeline_objects")
    table = op.create_table(
        "wakeline_objects",
        Column("installation", Text, primary_key=True),
        Column("controller", Text, primary_key=True),
        Column("bucket", Integer, primary_key=True),
        Column("uid", Text, primary_key=True),
        Column("key", JSON, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("due", Double),
        Column("error", Text),
        Column("version", Text, nullable=False),
        Column("state", JSON, nullable=False),
    )
    op.bulk_insert(table, list(rows.values()))
