"""Kubernetes objects as plain JSON: their names, fields, labels and annotations."""
