"""The papers' figures, against the papers' text."""

import re

import pytest
from projects import short_params

from pipeline.config.loading import checked_params


def published():
    studies = checked_params(short_params()).studies
    return {name: study.published for name, study in studies.items() if study.published}


def test_published_figures_stand_in_the_papers(real_data):
    papers = real_data.parent / "papers"
    if not papers.exists():
        pytest.skip("needs the papers' text beside the MEDVQA_DATA folder")
    repeats = ("cedo_released", "cedo_regions")  # of Tables 1 and 2
    for paper in (table for study, table in published().items() if study not in repeats):
        text = (papers / f"{paper.source.split()[0].lower()}.txt").read_text(encoding="utf-8")
        text = re.sub(r"\(↓[\d.]+\)", "", text).replace("/8.23", "78.23")  # a scanning error
        figures = r"\d+\.\d\d|(?<=\t)\d{3}(?=\t|$)"
        lines = [[float(x) for x in re.findall(figures, line)] for line in text.splitlines()]
        table = [
            [x for rows in paper.datasets.values() for x in rows[row]]
            for row in next(iter(paper.datasets.values()))
        ]
        if paper.source == "CEDO Table 3":  # its first four rows were scanned as one line
            table = [[x for column in zip(*table[:4], strict=True) for x in column], table[4]]
        assert any(lines[start : start + len(table)] == table for start in range(len(lines))), paper


def test_the_released_rows_have_the_figures_of_table_1():
    for row in ("rmlvqa", "cedo"):
        figures = published()["cedo_released"].figures("slake-cp", f"{row}_released")
        assert figures == published()["cedo_cp"].figures("slake-cp", row) != {}
