"""Replaying a record of version 1, which holds Wakeline's requests and not the controller's calls.

Its `rules` field tells which release wrote it. What each did otherwise than today's must not count
against the controller's code:

1. `ensure` sent nulls and compared values alone. A failure with no `on_error` set no condition.
   A status field that was set to its default was not written. `k8s_version` was `k8SVersion`, and
   durations were in ISO 8601.
2. `ensure` compared a child's quantities as text, so `0.5` was not `500m`.
3. The VM controller looked for no snapshots, restores or migrations.
4. `prune` deleted at once, `ensure` took over any object without an owner, and a driver's types
   lacked some optional fields.
5. Only the layout of the record differs.
"""
