"""Metrics and intervals, and the commands `score`, `compare`, `audit` and `questions`."""
