"""What the API server is told for a `Controller`: its CRD, and its webhooks' answers."""
