"""Frames from `results` as tables, figures, pages and MLflow runs."""
