"""Helpers for any asynchronous program. They know nothing of Kubernetes."""
