"""Today's schema. A change here needs a migration; a test holds the two together."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    Text,
    false,
)

metadata = MetaData()

workers = Table(
    "wakeline_workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("installation", Text, nullable=False),
    Column("expires", Double, nullable=False),
    Column("controllers", JSON, nullable=False, server_default="{}"),
    Column("clusters", JSON, nullable=False, server_default="{}"),
    Column("witness", Text),
    Column("was_forgotten", Boolean, nullable=False, server_default=false()),
)

leases = Table(
    "wakeline_leases",
    metadata,
    Column("installation", Text, primary_key=True),
    Column("controller", Text, primary_key=True),
    Column("first_bucket", Integer, primary_key=True),
    Column("bucket_count", Integer, nullable=False),
    Column("holder", Text, ForeignKey(workers.c.id, ondelete="CASCADE"), nullable=False),
    Column("token", Text, nullable=False),
)

objects = Table(
    "wakeline_objects",
    metadata,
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

reservations = Table(
    "wakeline_reservations",
    metadata,
    Column("installation", Text, primary_key=True),
    Column("pool", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", JSON, nullable=False),
    Column("expires", Double, nullable=False),
)
