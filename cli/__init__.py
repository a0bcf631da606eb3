"""The command line. It wires the other parts together, and imports each only when needed."""
