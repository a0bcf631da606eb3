"""The worker. An event goes one way through it, and enters each folder once:

    sharding   who holds which partition
    sources    the log and the caches become requests
    scheduler  a state for each key, the work queue, timers and backoff
    execution  one reconcile, with its row and its record

`controller_loop.py` wires the four, and `worker.py` runs a loop for each controller.
"""
