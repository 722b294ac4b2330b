"""UpDn, which RMLVQA and CEDO train, and CEDO's other baselines."""
