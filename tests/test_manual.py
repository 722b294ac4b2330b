"""The README and the pages under docs/."""

import re

import pytest
from projects import REPOSITORY

from pipeline.config.execution import Execution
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


@pytest.mark.parametrize(("paper", "count"), [("OTAS", 15), ("CEDO", 16)])
def test_every_equation_leads_to_its_code_and_its_test(paper, count):
    page = (REPOSITORY / "docs/methods.md").read_text(encoding="utf-8")
    table = page.partition(f"### {paper}'s equations\n\n")[2].partition("\n\n")[0]
    numbers = []
    for line in table.splitlines()[2:]:
        equations, _, code, test = line.strip("| ").split(" | ")
        first, _, last = equations.partition("-")
        numbers += range(int(first), int(last or first) + 1)
        for cell, folder in ((code, "pipeline"), (test, "tests")):
            name, path = re.fullmatch(rf"\[`(\w+)`\]\(\.\./({folder}/\S+)\)", cell).groups()
            source = (REPOSITORY / path).read_text(encoding="utf-8")
            assert re.search(rf"(?m)^(def|class) {name}\b", source), cell
    assert numbers == list(range(1, count + 1))
