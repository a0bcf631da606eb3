"""Talking to an API server: credentials, requests and errors."""
