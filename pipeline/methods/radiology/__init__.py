"""UpDn, which RMLVQA and CEDO train, and CEDO's other baselines."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
