"""Showing the report in MLflow."""
