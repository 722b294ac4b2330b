"""Filling a template. HTML escapes every value; Markdown passes users' text through `md`."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.reporting.claims.ledger import (
    basis,
    effect_text,
    p_text,
    published_text,
    remark,
    tested,
)
from pipeline.reporting.published import papers
from pipeline.reporting.tables.formats import grid_markdown
from pipeline.reporting.tables.model import grouped
from pipeline.reporting.words import capital, markdown


@cache
def _environment(suffix: str) -> Environment:
    environment = Environment(
        loader=PackageLoader("pipeline.reporting.pages"),
        autoescape=suffix == "html",
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"papers": papers(), "grid_markdown": grid_markdown}
    environment.filters["md"] = markdown
    for function in (basis, effect_text, p_text, remark, published_text, tested, grouped, capital):
        environment.filters[function.__name__] = function
    return environment


def render(template: str, **values: object) -> str:
    """`template` is such as `index.html`."""
    environment = _environment(template.rpartition(".")[2])
    return environment.get_template(f"{template}.jinja").render(values).rstrip() + "\n"
