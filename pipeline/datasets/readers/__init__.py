"""Readers of the published files."""
