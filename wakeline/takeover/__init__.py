"""Before a controller takes an earlier operator's objects over, and the way back."""
