"""What every stored file goes through: atomic writes, proof of ownership, and freshness."""
