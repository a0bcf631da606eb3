"""Logs as files, and running controllers on them with no server: replay, simulation, search."""
