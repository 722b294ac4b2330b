"""The report's tables, and their file formats."""
