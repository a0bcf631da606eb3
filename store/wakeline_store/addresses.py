"""Reading `--store`. For Postgres, libpq does that, so whatever psql takes is taken."""

from contextlib import suppress
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError

from wakeline.errors import SetupError

_USAGE = (
    "--store takes sqlite:///relative/file, sqlite:////absolute/file or "
    "postgresql://user:password@host/database, with special characters percent-encoded"
)

Parameters = dict[str, Any]
"""libpq's keywords and their values."""


def parse(address: str) -> sql.URL | Parameters:
    """A URL is SQLite's."""
    # No library's error is passed on, since each quotes the address, with its password.
    with suppress(ArgumentError, ValueError):
        if address.startswith("sqlite:"):
            url = sql.make_url(address)
            if url.database not in (None, "", ":memory:") and not url.host:
                return url
        elif (parameters := _as_libpq(address)) is not None:
            return parameters
        elif address.startswith(("postgresql:", "postgres:")):
            return _as_sqlalchemy(address)
    raise SetupError(_USAGE)


def _as_libpq(address: str) -> Parameters | None:
    import psycopg.conninfo  # Slow, and SQLite does without it.

    try:
        parameters: Parameters = psycopg.conninfo.conninfo_to_dict(address)
    except psycopg.ProgrammingError:
        return None
    # Where a password has a bare `/` or `@`, libpq takes a part of it for the host or the port.
    host, port = parameters.get("host", ""), parameters.get("port", "")
    is_misread = (
        "@" in host[1:]
        or not all(each.isdecimal() for each in port.split(",") if each)
        or ("@" in parameters.get("dbname", "") and "@" not in address.rpartition("/")[2])
        or (":" in host and "host=" in address and address.count("host=") > 1)
    )
    return None if is_misread else parameters


def _as_sqlalchemy(address: str) -> Parameters:
    """It is more lenient with passwords, and has its own way to name several hosts."""
    url = sql.make_url(address).set(drivername="postgresql+psycopg")
    if "@" in (url.host or ""):
        raise ValueError
    return dict(url.get_dialect()().create_connect_args(url)[1])
