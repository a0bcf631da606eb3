"""Drivers run servers: containers, guests or pretend ones. `protocol` says what each must do."""
