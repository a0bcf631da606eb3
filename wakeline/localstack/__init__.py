"""A private control plane on loopback, for `wakeline up` and for tests."""
