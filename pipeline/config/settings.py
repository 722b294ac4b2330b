"""Everything that decides the result of a run: the common settings, and each method's groups."""

from typing import TYPE_CHECKING

from pydantic import create_model

from pipeline.config.common import Common
from pipeline.config.registry import METHODS

if TYPE_CHECKING:  # A method's groups are reached through its own `Part`.

    class Settings(Common): ...

else:
    _groups = {
        name: (kind, kind()) for method in METHODS.values() for name, kind in method.keys.items()
    }
    Settings = create_model("Settings", __base__=Common, __module__=__name__, **_groups)
