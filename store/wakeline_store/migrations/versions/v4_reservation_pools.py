"""Reservations of anything, in pools. Those of hosts become one pool."""

from alembic import op
from sqlalchemy import JSON, Column, Double, Text, text

revision = "4"
down_revision = "3"

_TABLE = "wakeline_reservations"


def upgrade() -> None:
    earlier = op.get_bind().execute(text(f"SELECT * FROM {_TABLE}")).all()
    op.drop_table(_TABLE)
    table = op.create_table(
        _TABLE,
        Column("installation", Text, primary_key=True),
        Column("pool", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("value", JSON, nullable=False),
        Column("expires", Double, nullable=False),
    )
    rows = [
        {
            "installation": row.installation,
            "pool": f"hosts of {row.installation}",
            "key": row.uid,
            "value": [row.host, row.millicores, row.memory],
            "expires": row.expires,
        }
        for row in earlier
    ]
    op.bulk_insert(table, rows)
