"""The README and the pages under docs/."""

import re

import pytest
from projects import REPOSITORY

from pipeline.config.params import Execution
from pipeline.config.settings import Settings

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        path = page.parent / target if target else page
        assert path.exists() and (not anchor or anchor in anchors(path)), f"{target}#{anchor}"


def test_the_manual_lists_every_setting():
    def keys(values, prefix):
        for key, value in values.items():
            yield from (
                keys(value, f"{prefix}{key}.")
                if isinstance(value, dict) and value
                else [prefix + key]
            )

    manual = (REPOSITORY / "docs" / "settings.md").read_text(encoding="utf-8")
    names = [*keys(Settings().model_dump(), ""), *keys(Execution().model_dump(), "")]
    assert [name for name in names if f"`{name}`" not in manual] == []
