"""Everything that decides the result of a run: the common settings, and each method's groups."""

from typing import TYPE_CHECKING, Any

from pydantic import create_model, model_validator

from pipeline.config.common import Common
from pipeline.config.registry import METHODS

if TYPE_CHECKING:  # A method's groups are reached through its own `Part`.

    class Settings(Common): ...

else:
    _groups = {
        name: (kind, kind()) for method in METHODS.values() for name, kind in method.keys.items()
    }
    Settings = create_model("Settings", __base__=Common, __module__=__name__, **_groups)


class Layer(Settings):
    """The settings that a method, a profile, a study or a row states."""

    @model_validator(mode="before")
    @classmethod
    def _no_digest(cls, data: Any) -> Any:
        if isinstance(data, dict) and "made_elsewhere" in data:
            raise ValueError("unknown key 'made_elsewhere'; name the file in a row's `predictions`")
        return data

    def stated(self) -> dict[str, Any]:
        """Its settings, nested, without the keys that a subclass adds."""
        return self.model_dump(mode="json", exclude_unset=True, include=set(Settings.model_fields))
