"""Filling a template. HTML escapes every value; Markdown passes users' text through `md`."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.report.claims import basis, published_text, sentence, tested, verdict_words
from pipeline.report.tables import cell_anchor, grouped, size_text
from pipeline.report.words import capital, markdown
from pipeline.results.papers import papers


@cache
def _environment(suffix: str) -> Environment:
    environment = Environment(
        loader=PackageLoader("pipeline.report"),
        autoescape=suffix == "html",
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["papers"] = papers()
    environment.filters["md"] = markdown
    for function in (
        basis,
        published_text,
        sentence,
        cell_anchor,
        tested,
        verdict_words,
        grouped,
        size_text,
        capital,
    ):
        environment.filters[function.__name__] = function
    return environment


def render(template: str, **values: object) -> str:
    """`template` is such as `index.html`."""
    environment = _environment(template.rpartition(".")[2])
    return environment.get_template(f"{template}.jinja").render(values).rstrip() + "\n"
