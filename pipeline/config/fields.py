"""Kinds of value that several parts of params.yaml share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt

from pipeline.user_code import is_code_name


def _file_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        raise ValueError("this names a file, so use only letters, digits, '_' and '-'")
    return name


def _code_name(name: str) -> str:
    if not is_code_name(name):
        raise ValueError(f"'{name}' should be package.module:name, such as my_lab:Net")
    return name


def as_list(value: Any) -> Any:
    """Accept `only: cedo_cp` and a bare `only:` as well as lists."""
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


Name = Annotated[str, AfterValidator(_file_name)]
CodeName = Annotated[str, AfterValidator(_code_name)]
Names = Annotated[list[str], BeforeValidator(as_list), AfterValidator(_distinct)]
Numbers = Annotated[list[NonNegativeInt], BeforeValidator(as_list), AfterValidator(_distinct)]
Seeds = Annotated[
    list[NonNegativeInt], Field(min_length=1), BeforeValidator(as_list), AfterValidator(_distinct)
]
Prose = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
Share = Annotated[float, Field(ge=0, le=1)]
Window = tuple[float, Annotated[float, Field(gt=1)]]
"""The centre and the width of the values that a DICOM image shows."""
