"""The layers that several methods share."""
