"""The losses that several methods share."""
