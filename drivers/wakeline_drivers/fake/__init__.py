"""A driver that only pretends, for tests, benchmarks and machines without Docker."""
