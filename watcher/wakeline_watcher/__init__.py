"""The watcher: it follows the API server, and keeps the log in step with it."""
