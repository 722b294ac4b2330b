"""The claims' verdicts, and the ledger that words them."""
