"""What the commands do and print. A command imports its part only when it runs."""
