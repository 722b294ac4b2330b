"""Base classes of everything that is read from a file."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from pipeline.errors import UserError, unknown
from pipeline.files import write_text


class Strict(BaseModel):
    """Settings that refuse an unknown key, and name the nearest valid one."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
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
                nested = [
                    f"'{name}: {{{key}: ...}}'"
                    for name, field in cls.model_fields.items()
                    if key in getattr(field.annotation, "model_fields", ())
                ]
                if nested:
                    raise ValueError(f"unknown key '{key}'; did you mean {' or '.join(nested)}?")
                raise ValueError(unknown("key", key, cls.model_fields))
        return data

    def changed(self) -> dict[str, Any]:
        """The settings that differ from the schema's defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def unlike(self, other: Self) -> dict[str, Any]:
        """This one's value of each setting in which the two differ, by dotted key."""
        own, others = (flat(x.model_dump(mode="json")) for x in (self, other))
        return {key: value for key, value in own.items() if value != others.get(key)}


def flat(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under keys such as `train.epochs`."""
    found: dict[str, Any] = {}
    for key, value in settings.items():
        nested = isinstance(value, dict)
        found |= flat(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return found


class Document(BaseModel):
    """A JSON file with a format version."""

    format: int = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            data = json.loads(path.read_bytes())
            if data["format"] > cls.model_fields["format"].default:
                raise UserError(f"{path} was written by a newer medvqa-repro; upgrade to read it.")
            return cls.model_validate(data)
        except FileNotFoundError:
            raise UserError(f"{path} is missing; `dvc repro` makes it.") from None
        except (ValidationError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is damaged; restore or delete it.") from error

    @classmethod
    def find(cls, path: Path) -> Self | None:
        return cls.read(path) if path.exists() else None

    def write(self, path: Path) -> None:
        """Write one top-level key a line: compact, and still readable in a diff."""
        lines = [
            f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}"
            for key, value in self.model_dump(mode="json").items()
        ]
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")
