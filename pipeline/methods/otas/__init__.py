"""OTAS (Zhu et al. 2024): its network, OTAM with its solvers, and ASAM."""
