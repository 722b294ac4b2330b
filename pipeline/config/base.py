"""The base class of everything that is read from params.yaml."""

from collections.abc import Collection, Iterator
from operator import attrgetter
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from pipeline.errors import unknown

_PAPERS_NAMES = {"otam": "transport", "cam": "coattention"}
"""The keys of the modules that the papers call something else."""


class Group(BaseModel):
    def idle(self) -> Collection[str]:
        """The keys that have no effect, given the values of the others."""
        if getattr(self, "enabled", True):
            return ()
        return [name for name in type(self).model_fields if name != "enabled"]

    @classmethod
    def keys_read(cls, group: "Group") -> Iterator[str]:
        """This class's keys that have an effect in `group`, which may be of a subclass."""
        if type(group) is not cls:  # a subclass may have a switch that this class ignores
            group = cls.model_construct(**{name: getattr(group, name) for name in cls.model_fields})
        idle = group.idle()
        for name, field in cls.model_fields.items():
            if name in idle:
                continue
            if isinstance(field.annotation, type) and issubclass(field.annotation, Group):
                inner = field.annotation.keys_read(getattr(group, name))
                keys = (f"{name}.{key}" for key in inner)
                yield from (key for key in keys if key not in idle)
            else:
                yield name


class Strict(Group):
    """Settings that refuse an unknown key, and name the nearest valid one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if data is None:  # a key with nothing after it
            return {}
        if isinstance(data, bool) and "enabled" in cls.model_fields:  # `gms: true`
            return {"enabled": data}
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(cls._unknown_key(key))
        return data

    @classmethod
    def _unknown_key(cls, key: object) -> str:
        if (meant := _PAPERS_NAMES.get(str(key).lower())) in cls.model_fields:
            return f"unknown key '{key}'; did you mean '{meant}', which is {str(key).upper()}?"
        groups = [
            f"'{name}: {{{key}: ...}}'"
            for name, field in cls.model_fields.items()
            if key in getattr(field.annotation, "model_fields", ())
        ]
        if groups:
            return f"unknown key '{key}'; did you mean {' or '.join(groups)}?"
        return unknown("key", key, cls.model_fields.keys() - {"made_elsewhere"})

    def changed(self) -> dict[str, Any]:
        """The settings that differ from the schema's defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def unlike(self, other: Self) -> dict[str, Any]:
        """The settings that differ from `other`'s, by dotted key."""
        values, others = (flat(x.model_dump(mode="json")) for x in (self, other))
        return {key: value for key, value in values.items() if value != others.get(key)}


def flat(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under keys such as `train.epochs`."""
    result: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            result |= flat(value, f"{prefix}{key}.")
        else:
            result[prefix + key] = value
    return result


def dotted(settings: BaseModel, key: str) -> Any:
    """The value of a key such as `train.epochs`."""
    return attrgetter(key)(settings)


def nested(values: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `flat`."""
    result: dict[str, Any] = {}
    for key, value in values.items():
        *groups, name = key.split(".")
        place = result
        for group in groups:
            place = place.setdefault(group, {})
        place[name] = value
    return result
