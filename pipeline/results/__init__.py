"""Records as DataFrames. The report, MLflow and the Python API see results only through these."""

import sys
from types import ModuleType
from typing import Any


class _CallableModule(ModuleType):
    """`pipeline.results()` is also a function of the Python API, which this package would hide."""

    def __call__(self, profile: str | None = None) -> Any:
        from pipeline.api import results

        return results(profile)


sys.modules[__name__].__class__ = _CallableModule
