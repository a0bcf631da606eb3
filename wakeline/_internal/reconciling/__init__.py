"""What stands behind a `Context`: the object's changes, its children and its conditions."""
