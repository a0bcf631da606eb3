"""A column for each thing that a worker says of itself, in place of the sentences in `serves`.

Those are not converted. No worker is alive when this runs, and nothing reads a dead one's.
"""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Text, false

revision = "3"
down_revision = "2"

_TABLE = "wakeline_workers"


def upgrade() -> None:
    # SQLite can drop a column only from 3.35, so there the table is copied. The leases, which are
    # all of dead workers, go with the original.
    with op.batch_alter_table(_TABLE) as table:
        table.drop_column("serves")
        table.add_column(Column("controllers", JSON, nullable=False, server_default="{}"))
        table.add_column(Column("clusters", JSON, nullable=False, server_default="{}"))
        table.add_column(Column("witness", Text))
        table.add_column(Column("was_forgotten", Boolean, nullable=False, server_default=false()))
