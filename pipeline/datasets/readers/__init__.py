"""Readers of the published files. Each is imported on first use, so `plan` needs no pandas."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
