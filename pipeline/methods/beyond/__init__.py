"""Our own network, and the two papers crossed."""
