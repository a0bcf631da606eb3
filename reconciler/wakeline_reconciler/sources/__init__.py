"""The log and the caches: which keys an event wakes. Those keys go on to `scheduler`."""
