"""Logs as files, their history for people, and replaying the reconciles that they record."""
