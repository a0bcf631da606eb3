"""When each key runs: its state, the work queue, timers and backoff. No I/O.

`execution` takes the keys that are due.
"""
