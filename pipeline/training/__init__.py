"""One training loop for every method, its records and its executors."""
