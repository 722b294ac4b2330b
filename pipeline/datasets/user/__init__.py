"""Reading and checking a user's own tables and images."""
