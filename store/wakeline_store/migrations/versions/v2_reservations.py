"""Room on a host, held for a server that is about to be made."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "wakeline_reservations",
        Column("installation", Text, primary_key=True),
        Column("uid", Text, primary_key=True),
        Column("host", Text, nullable=False),
        Column("millicores", BigInteger, nullable=False),
        Column("memory", BigInteger, nullable=False),
        Column("expires", Double, nullable=False),
    )
