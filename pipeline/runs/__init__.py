"""One run: its worker, its record, its weights and what is measured on it."""
