"""The demo's generated data, written in the real datasets' file layouts."""
