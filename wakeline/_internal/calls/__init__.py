"""What a controller asks of the outside, as plain data that can be recorded."""
