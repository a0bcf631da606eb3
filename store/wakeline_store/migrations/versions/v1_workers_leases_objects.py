"""Workers, their leases, and a row for each object that has retries, a timer or state."""

from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "wakeline_workers",
        Column("id", Text, primary_key=True),
        Column("installation", Text, nullable=False),
        Column("serves", JSON, nullable=False),
        Column("expires", Double, nullable=False),
    )
    holder = ForeignKey("wakeline_workers.id", ondelete="CASCADE")
    op.create_table(
        "wakeline_leases",
        Column("installation", Text, primary_key=True),
        Column("controller", Text, primary_key=True),
        Column("partition", Integer, primary_key=True),
        Column("holder", Text, holder, nullable=False),
        Column("token", Text, nullable=False),
    )
    op.create_table(
        "wakeline_objects",
        Column("installation", Text, primary_key=True),
        Column("controller", Text, primary_key=True),
        Column("partition", Integer, primary_key=True),
        Column("uid", Text, primary_key=True),
        Column("key", JSON, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("due", Double),
        Column("error", Text),
        Column("version", Text, nullable=False),
        Column("state", JSON, nullable=False),
    )
