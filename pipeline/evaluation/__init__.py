"""Metrics, selection rules and the controls that need no training."""
