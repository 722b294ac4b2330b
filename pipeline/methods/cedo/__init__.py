"""CEDO (Zhu et al. 2025): MHO, GMS and DLR, and the RMLVQA that they build on."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
