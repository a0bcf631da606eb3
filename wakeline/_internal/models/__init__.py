"""What is done with a whole `Resource`: decoding it, checking a path, and making its schema."""
