"""The nine baselines of OTAS's Table 1."""
