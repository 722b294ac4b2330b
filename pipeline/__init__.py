"""Reproducing OTAS and CEDO. The Python API is in docs/python.md, and is imported on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
