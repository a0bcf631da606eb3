"""The worker: it leases partitions, follows them in the log, and runs the controllers."""
