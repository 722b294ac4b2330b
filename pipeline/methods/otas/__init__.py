"""OTAS (Zhu et al. 2024): its network, OTAM with its solvers, and ASAM."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
