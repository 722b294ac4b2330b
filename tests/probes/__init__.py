"""Tiny seeded runs that hold each component's revision to its behaviour."""
