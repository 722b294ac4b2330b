"""A folder for each method. Its `declared` and `settings` are read without PyTorch."""
