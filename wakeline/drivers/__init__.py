"""What a driver must do, what it may do besides, and how one is found by its name."""
