"""Running controllers on an API server in memory: scenarios, faults and the search among them."""
