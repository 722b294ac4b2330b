"""Frozen encoders and the memory-mapped store of their outputs."""
