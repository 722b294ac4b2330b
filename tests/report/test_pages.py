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

from pipeline.results.papers import papers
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


def test_no_page_shows_markdowns_backticks(reports):
    assert not [path for path in reports.rglob("*.html") if "`" in path.read_text("utf-8")]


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


def test_the_first_page_is_short_and_lists_every_table_and_figure(reports, tab):
    show(tab, reports / "index.html")
    assert tab.evaluate("document.body.scrollHeight") < 2500
    linked = {file.name for file, _ in links_of(reports / "index.html")}
    for paper in papers().values():
        assert {f"{x}_{kind}.png" for x, kinds in paper.shown.items() for kind in kinds} <= linked
    assert {"cedo_modules.html", "otas_main.robustness.html"} <= linked
    assert "(CEDO Table 3): not run" in tab.inner_text("body")


def test_the_answers_state_their_conditions_and_count_each_published_number_once(reports):
    text = (reports / "index.html").read_text("utf-8")
    assert ">Not with our image features<" in text and "random in place of pretrained" in text
    assert text.count("is worse than CAT-ViL") == 2
    numbers = pd.read_csv(reports / "paper/numbers.csv").query("study != 'cedo_released'")
    assert f" of the {len(numbers)} published numbers" in text


def test_sizes_sources_metrics_and_obstacles_are_named_as_they_are(reports):
    def text(name):
        return (reports / name).read_text("utf-8")

    assert "| trunk.entry_scale | 10.0 | our choice |" in text("cpu/README.md")
    assert "| test accuracy | its baselines' code |" in text("cpu/README.md")
    assert "Ours, width 768, 20 epochs." in text("paper/tables/otas_first_epochs.md")
    assert "Ours, published size." in text("paper/tables/cedo_cp.md")
    assert "EndoVis-18 needs a sign-up" in text("paper/README.md")
    assert "open}" in text("paper/tables/cedo_cp.tex").replace("\\\\accuracy", "")
    claims = pd.read_csv(reports / "cpu/claims.csv").groupby("rule")["metric"].agg(set)
    assert (
        "iou" in claims["held_out"] - claims["test_best"] and "iou_published" in claims["test_best"]
    )


@pytest.mark.parametrize(
    "label", ["Held out: Macro F1", "Accuracy: Corrupted", "Held out: minus OTAS"]
)
def test_a_clicked_score_leads_to_its_seeds(reports, tab, label):
    show(tab, reports / "cpu/tables/otas_main.html")
    tab.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
    link = tab.locator(f'tr:has(th:text-is("CAT-ViL")) td[data-label="{label}"] a').first
    shown = float(link.inner_text().replace("−", "-"))
    link.click()
    tab.locator(":target tr").first.wait_for()  # `all` does not wait for the page
    lines = [x.locator("td").all_inner_texts() for x in tab.locator(":target tr").all()]
    means = [pd.Series(texts).astype(float).mean() for texts in lines]
    assert len(means) == 1 + ("minus" in label)
    assert means[0] - sum(means[1:]) == pytest.approx(shown, abs=0.15)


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


def test_the_base_row_under_another_name_is_not_compared_with_itself(reports):
    table = (reports / "paper/tables/cedo_learning_rates.md").read_text("utf-8")
    assert "mho.image = 0.003" in table and "[+0.0, +0.0]" not in table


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
