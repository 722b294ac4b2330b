"""Where the published files come from, fetching them, and checking them."""
