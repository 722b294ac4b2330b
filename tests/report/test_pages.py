"""The pages, built anew from the committed records with no dataset, in a real browser."""

import json
import re
import shutil
import subprocess
from urllib.parse import unquote, urlparse

import pandas as pd
import pytest
from projects import REPOSITORY, git
from report.made_up import browser_tab, latex_faults

from pipeline.store.project import Project
from pipeline.workflow import plan, stages

pytestmark = pytest.mark.slow
PROFILES = ("paper", "cpu")
A4 = 718  # pixels between Chromium's default margins
LONGEST = {1280: 30_000, 390: 45_000}  # pixels, by the screen's width
CUT_OFF = """() => [...document.querySelectorAll("table, td, th, img, p, li")].filter(x => {
    const clipped = x.scrollWidth > x.clientWidth + 1 && x.clientWidth > 0
    return clipped || x.getBoundingClientRect().right > document.documentElement.clientWidth + 1
}).map(x => x.textContent.slice(0, 80))"""
BROKEN_WORDS = """() => [...document.querySelectorAll("thead th")].flatMap(cell =>
    [...cell.childNodes].filter(node => node.nodeType === Node.TEXT_NODE).flatMap(node =>
        [...node.data.matchAll(/\\w+/g)].filter(word => {
            const range = new Range()
            range.setStart(node, word.index)
            range.setEnd(node, word.index + word[0].length)
            return range.getClientRects().length > 1
        }).map(word => word[0])))"""


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """No page or table is copied. Figures are, and the report draws those that are stale."""
    root = tmp_path_factory.mktemp("pages")
    for name in ("params.yaml", ".gitignore"):
        shutil.copy(REPOSITORY / name, root)
    built = ("*.html", "*.md", "*.csv", "tables", "findings.json", "contents.json", "metrics.json")
    skipped = shutil.ignore_patterns(*built, "plots", "demo", "private", "cases")
    shutil.copytree(REPOSITORY / "reports", root / "reports", ignore=skipped)
    git(root, "init", "-q")
    for profile in PROFILES:
        plan.write_plans(root, profile, quiet=True)
        stages.report(Project(profile, root))
    return root / "reports"


@pytest.fixture(scope="module")
def tab():
    with browser_tab() as tab:
        yield tab


def show(tab, path, width=1280, height=900, media="screen"):
    tab.emulate_media(media=media)
    tab.set_viewport_size({"width": width, "height": height})
    tab.goto(path.as_uri())


@pytest.mark.parametrize(
    "page",
    [
        "index.html",
        "cpu/index.html",
        "paper/index.html",
        "cpu/tables/otas_main.html",
        "cpu/tables/otas_solvers.html",
        "cpu/tables/cedo_cp.html",
        "cpu/tables/beyond.html",
        "cpu/tables/beyond.runs.html",
    ],
)
def test_nothing_is_cut_off_on_a_desktop_a_tablet_a_phone_or_paper(reports, tab, page):
    for width, media in ((1280, "screen"), (800, "screen"), (390, "screen"), (A4, "print")):
        show(tab, reports / page, width, media=media)
        assert tab.evaluate("document.body.scrollHeight") < LONGEST.get(width, 45_000), width
        tab.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
        assert tab.evaluate(CUT_OFF)[:3] == [], (width, media)
        assert tab.evaluate(BROKEN_WORDS) == [], (width, media)


def test_no_page_is_over_a_megabyte(reports):
    sizes = [path.stat().st_size for path in reports.rglob("*.html")]
    assert len(sizes) > 30 and max(sizes) < 1e6


def links_of(path):
    text = path.read_text(encoding="utf-8")
    pattern = r' (?:href|src)="(.+?)"' if path.suffix == ".html" else r"(?<!\\)\]\((.+?)\)"
    for link in map(urlparse, set(re.findall(pattern, text))):
        assert not link.scheme
        yield (path.parent / unquote(link.path)).resolve() if link.path else path, link.fragment


def test_every_link_leads_to_a_place_in_a_file_that_git_takes(reports):
    pages = [*reports.rglob("*.html"), *reports.rglob("*.md")]
    links = {link for path in pages for link in links_of(path)}
    files = {file for file, _ in links}
    assert [file for file in files if not file.is_file()] == []
    ignored = subprocess.run(["git", "check-ignore", *files], cwd=reports, capture_output=True)
    assert ignored.stdout == b""
    anchored = {file for file, place in links if place}
    ids = {file: set(re.findall(r' id="(.+?)"', file.read_text("utf-8"))) for file in anchored}
    assert [(file, place) for file, place in links if place and place not in ids[file]] == []
    for profile in PROFILES:
        scored = pd.read_csv(reports / profile / "results.csv", dtype=str)["run_id"]
        assert {(reports / profile / f"runs/{run}.json").resolve() for run in scored} <= files


def test_both_papers_answers_are_on_the_first_screen(reports, tab):
    ends = "all => all.map(x => x.getBoundingClientRect().bottom)"
    show(tab, reports / "index.html", 1280, 720)
    assert [end < 720 for end in tab.locator(".answer").evaluate_all(ends)] == [True, True]
    show(tab, reports / "index.html", 390, 844)
    assert max(tab.locator(".answer b").evaluate_all(ends)) < 844


def test_each_table_of_a_paper_is_shown_at_the_largest_size_that_compares_rows(reports):
    sections = re.split(r"\n### ", (reports / "README.md").read_text(encoding="utf-8"))

    def section(number):
        return next(text for text in sections if text.partition("\n")[0].endswith(f"({number})"))

    first = section("CEDO Table 1")
    assert "**SLAKE-CP**, ours, published size." in first and "973 “no” to 26 “yes”" in first
    assert "**SLAKE-CP**, ours, reduced" not in first
    assert "[ours, reduced size](cpu/tables/cedo_cp.md)" in first
    assert "figures/cedo_learning_rates_sweep.png" in section("CEDO Figure 4")
    assert "|" not in section("CEDO Table 3") and "`only: [cedo_vqa_ce]`" in section("CEDO Table 3")
    assert section("OTAS Table 1").count("SLAKE-VQLA is our own set") == 1


def test_a_clicked_score_is_the_bold_one_among_its_runs(reports, tab):
    weight = "x => getComputedStyle(x).fontWeight"
    for column, bold, plain in (
        ("oracle", "oracle", "held-out"),
        ("held_out", "held-out", "oracle"),
    ):
        show(tab, reports / "index.html")
        link = tab.locator(f"td.{column} a").first
        assert link.evaluate("x => getComputedStyle(x).textDecorationLine") == "underline"
        link.click()
        group = tab.locator(".group:has(:target)")
        assert group.locator(f".of-{bold}").first.evaluate(weight) == "700"
        assert group.locator(f".of-{plain}").first.evaluate(weight) == "400"


def test_every_latex_table_compiles_and_fits_its_page(reports, tmp_path):
    texts = {path: path.read_text(encoding="utf-8") for path in reports.glob("*/tables/*.tex")}
    assert latex_faults(texts.values(), tmp_path) == []
    for name in ("cedo_cp", "otas_main", "otas_main.robustness", "otas_baseline_search"):
        assert texts[reports / f"cpu/tables/{name}.tex"].count(r"\begin{table*}") == 1, name


def test_every_difference_in_a_table_is_that_of_its_claim(reports):
    compared = 0
    for profile in PROFILES:
        claims = pd.read_csv(reports / profile / "claims.csv").query(
            "study == 'cedo_modules' and rule == 'held_out' and metric == 'accuracy'"
        )
        cells = pd.read_csv(reports / profile / "tables/cedo_modules.csv")
        cells = cells.query("Column == 'minus RMLVQA'").set_index("Row")
        for claim in claims.itertuples():
            cell = cells.loc[f"RMLVQA + {claim.claim.split()[0]}"]
            assert cell[["Mean", "Interval from", "Interval to"]].tolist() == pytest.approx(
                [claim.effect, claim.low, claim.high], nan_ok=True
            )
            compared += 1
    assert compared == 6


def test_dvc_gets_the_main_claims_cells_with_their_seeds_and_few_panels(reports):
    metrics = json.loads((reports / "cpu/metrics.json").read_text())
    results = pd.read_csv(reports / "cpu/results.csv").query(
        "study == 'cedo_cp' and row == 'cedo' and dataset == 'slake-cp' "
        "and selection == 'validation' and metric == 'accuracy'"
    )
    cell = metrics["cedo_cp"]["cedo@slake-cp"]
    assert cell["test"] == pytest.approx(results["value"].mean(), abs=0.01)
    assert cell["seeds"] == len(results) and sum(map(len, metrics.values())) == 4
    assert pd.read_csv(reports / "cpu/plots/curves.csv")["panel"].nunique() == 2
