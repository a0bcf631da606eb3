"""What the API is built on, and what every other part shares. None of it is public."""
