"""One reconcile: its calls, its row in the store and its record in the journal."""
