"""Which values are sensitive, and how they are kept out of all that is stored or shown."""
