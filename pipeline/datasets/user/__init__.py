"""Reading and checking a user's tables and images."""
