"""Seeing a running installation and acting on it: `status`, `retry` and `doctor`."""
