"""The benchmark, and the plain versions of each step that it and the tests compare with."""
