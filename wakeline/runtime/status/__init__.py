"""The status protocol: each manager answers on NATS, and a client sums up the answers."""
