"""The checks of `wakeline doctor`. Each finds whether a manager could work, and the fix if not."""
