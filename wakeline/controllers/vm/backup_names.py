"""How the id of a backup is spelled, in a spec and in the store."""

NAME = r"[a-z0-9][a-z0-9.-]*"
STAMP = r"[0-9]{8}-[0-9]{6}-[0-9a-f]{6}"
TIME_IN_A_STAMP = "%Y%m%d-%H%M%S"
