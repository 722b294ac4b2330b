"""The MLflow runs that carry the report's pages: one for each table, and one for the whole."""

import base64
import html
import mimetypes
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from pipeline.reporting.contents import Contents
from pipeline.reporting.mlflow.items import Item
from pipeline.reporting.mlflow.run_items import data_tag, finished_at
from pipeline.reporting.studies import Study, marked
from pipeline.reporting.words import markdown
from pipeline.store.project import Project

_REPORT = ("index.html", "README.md", "results.csv", "claims.csv", "numbers.csv", "robustness.csv")


def self_contained(path: Path) -> str:
    """The page as MLflow's preview needs it: a link there is dead, and so is an image's address.

    Patterns suffice, since the pages escape every `<` and `"` of a user's text.
    """

    def inline(match: re.Match[str]) -> str:
        image = path.parent / unquote(html.unescape(match[2]))
        if not image.is_file():
            return match[0]
        data = base64.b64encode(image.read_bytes()).decode()
        return f'{match[1]}src="data:{mimetypes.guess_type(image)[0]};base64,{data}"'

    page = re.sub(r'(<a [^>]*)href="[^"]*"', r"\1", path.read_text("utf-8"))
    page = re.sub(r'(<img [^>]*)src="(?!data:)([^"]*)"', inline, page)
    return page.replace("</style>", ".links { display: none; }\na { color: inherit; }\n</style>", 1)


def _files(folder: Path, names: Iterable[str]) -> dict[str, bytes]:
    return {
        path.name: self_contained(path).encode() if path.suffix == ".html" else path.read_bytes()
        for path in (folder / name for name in names)
        if path.is_file()
    }


def _table_item(side: Project, study: Study, files: list[str]) -> Item:
    """It bears the time of its newest record, so MLflow lists it just above its runs."""
    name, title = study.plan.name, study.plan.title
    time = max(finished_at(entry.record) for entry in study.entries if entry.record) + 1
    return Item(
        f"table/{name}",
        marked(f"Table: {title}", study.synthetic),
        f"The table of the study `{name}` is {markdown(name)}.html under *Artifacts*, beside its "
        f"figures and other formats. To list its runs, search for `tags.studies LIKE '%{name}%'`.",
        data_tag(study.synthetic) | {"kind": "table", "studies": name, "title": title},
        _files(side.reports, files),
        span=(time, time),
    )


def page_items(side: Project, studies: list[Study]) -> Iterator[Item]:
    """Of the public or the private report."""
    if (contents := Contents.find(side.contents)) is None:
        return
    for study in studies:
        if study.plan.name in contents.studies and len(study.scores):
            yield _table_item(side, study, contents.studies[study.plan.name].files)
    synthetic = contents.synthetic and not side.private
    yield Item(
        "report/private" if side.private else "report",
        marked("Report on private data" if side.private else "Report", synthetic),
        f"{contents.description}\n\nThe report is index.html under *Artifacts*.",
        data_tag(synthetic) | {"kind": "report"},
        _files(side.reports, [*_REPORT, *contents.plots]),
    )
