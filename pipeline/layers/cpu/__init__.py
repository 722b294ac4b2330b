"""Layers and backward passes that are tuned for a CPU. Their mathematics is the usual one."""
