"""The flags that say how to read a table. Each is also a key of an entry under `datasets`."""

from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.config.own_datasets import OwnDataset

Columns = Annotated[
    list[str] | None, typer.Option("--column", help="Another header, such as image=IMAGEID.")
]
Sheet = Annotated[str | None, typer.Option(help="In a workbook with several such tables.")]
Encoding = Annotated[
    str | None, typer.Option(help="Of a text file; default: Unicode, else cp1252.")
]
SplitWords = Annotated[
    list[str] | None, typer.Option("--split", help="Your word for a split, such as test=held_out.")
]
Where = Annotated[list[str] | None, typer.Option(help="Keep these rows, such as q_lang=en.")]
Reader = Annotated[str | None, typer.Option(help="vqa-med, vqa, or your own as my_lab:read.")]
Labels = Annotated[str | None, typer.Option(help="The mark between the labels of a set.")]
Alternatives = Annotated[str | None, typer.Option(help="The mark between accepted answers.")]
Images = Annotated[str | None, typer.Option(help="The folder or ZIP archive of its images.")]


def _pairs(flag: str, given: list[str] | None) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text in given or ():
        name, sign, value = text.partition("=")
        if not sign:
            raise UserError(
                f"{flag} takes NAME={'HEADER' if flag == '--column' else 'VALUE'}, not '{text}'."
            )
        found.setdefault(name, []).append(value)
    return found


def table_file(
    table: str | list[str],
    columns: list[str] | None = None,
    splits: list[str] | None = None,
    where: list[str] | None = None,
    **options: str | None,
) -> "OwnDataset":
    from pydantic import ValidationError

    from pipeline.config.own_datasets import OwnDataset
    from pipeline.config.params import explain

    values = {
        "table": table[0] if isinstance(table, list) and len(table) == 1 else table,
        "columns": {name: headers[-1] for name, headers in _pairs("--column", columns).items()},
        "splits": _pairs("--split", splits),
        "where": _pairs("--where", where),
    }
    try:
        return OwnDataset.model_validate(
            values | {k: x for k, x in options.items() if x is not None}
        )
    except ValidationError as error:
        raise UserError(explain(error, "")) from None
