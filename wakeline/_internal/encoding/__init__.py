"""How a model's fields are read and written. `Model` and `Resource` are built on this."""
