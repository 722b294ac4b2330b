"""Records, the store, and the executors that bring a run to its record."""
