"""Admission and conversion webhooks: their server, their registration and their certificates."""
