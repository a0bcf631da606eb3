"""What must hold of any controller, so that a search needs no assertion. One module for each."""
