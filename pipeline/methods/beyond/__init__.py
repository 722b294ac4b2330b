"""Networks from neither paper: the pointer network, and two that combine OTAS and CEDO."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
