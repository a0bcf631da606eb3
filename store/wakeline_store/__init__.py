"""What workers share in SQLite or Postgres: who is alive, leases, retries and state."""
