"""Metrics, reading free-text replies, intervals and audits."""
