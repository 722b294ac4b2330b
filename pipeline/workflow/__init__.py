"""The DVC stages, and the executors that do their work here or on a cluster."""
