"""The store of backups: its layout, and the transfers to and from it. No Kubernetes."""
