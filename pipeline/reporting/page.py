"""The report and each table as self-contained HTML pages, and the summary in Markdown."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.evaluation.selection import held_out
from pipeline.reporting.claims.ledger import (
    basis,
    effect_text,
    oracle_remark,
    published_text,
    tested,
)
from pipeline.reporting.published import papers
from pipeline.reporting.tables.columns import HEADINGS
from pipeline.reporting.tables.formats import markdown


def _inline(path: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()


def render(template: str, suffix: str = "html", **values: object) -> str:
    """HTML escapes every value; a Markdown template must pass users' text through `md`."""
    environment = Environment(
        loader=PackageLoader("pipeline.reporting"),
        autoescape=suffix == "html",
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"headings": HEADINGS, "papers": papers()}
    environment.filters |= {"signed": lambda x: f"{x:+z.1f}".replace("-", "−")}
    environment.filters |= {"inline": _inline, "held_out": held_out, "md": markdown}
    environment.filters |= {
        x.__name__: x for x in (basis, effect_text, oracle_remark, published_text, tested)
    }
    return environment.get_template(f"{template}.{suffix}.jinja").render(values).rstrip() + "\n"
