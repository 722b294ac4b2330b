"""The committed pages, in a real browser."""

import re
import shutil
import subprocess
from urllib.parse import unquote, urlparse

import pytest
from projects import REPOSITORY

REPORTS = REPOSITORY / "reports"
PAGES = [
    REPORTS / "index.html",
    *(x.with_name("index.html") for x in REPORTS.glob("*/findings.json")),
]
A4 = 718  # pixels between Chromium's default margins
CUT_OFF = """() => [...document.querySelectorAll("table, td, th, img, p, li")].filter(x => {
    const clipped = x.scrollWidth > x.clientWidth + 1 && x.clientWidth > 0
    return clipped || x.getBoundingClientRect().right > document.documentElement.clientWidth + 1
}).map(x => x.textContent.slice(0, 80))"""


@pytest.fixture(scope="module")
def tab():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()


@pytest.fixture(params=sorted(PAGES), ids=lambda path: path.parent.name)
def page(request, tab):
    tab.goto(request.param.as_uri())
    tab.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
    return tab


def test_nothing_is_cut_off_on_a_desktop_a_tablet_a_phone_or_paper(page):
    for width, media in ((1280, "screen"), (800, "screen"), (390, "screen"), (A4, "print")):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(CUT_OFF)[:3] == [], (width, media)


def test_every_link_leads_to_a_place_in_a_file_that_git_has(page):
    links = [
        urlparse(x) for x in page.evaluate("[...new Set([...document.links].map(x => x.href))]")
    ]
    files = {unquote(link.path) for link in links}
    assert len(files) > 1 and {link.scheme for link in links} == {"file"}
    assert [file for file in files if not (REPORTS / file).is_file()] == []
    ignored = subprocess.run(["git", "check-ignore", *files], cwd=REPOSITORY, capture_output=True)
    assert ignored.stdout == b""
    pages = {unquote(link.path) for link in links if link.fragment}
    ids = {x: set(re.findall(r' id="(.+?)"', (REPORTS / x).read_text("utf-8"))) for x in pages}
    assert [x for x in links if x.fragment and x.fragment not in ids[unquote(x.path)]] == []
    assert page.evaluate(
        "[...document.images].every(x => x.src.startsWith('data:') && x.naturalWidth)"
    )


def test_both_papers_answers_are_on_the_first_screen(tab):
    tab.emulate_media(media="screen")
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.goto((REPORTS / "cpu/index.html").as_uri())
    ends = tab.evaluate(
        "[...document.querySelectorAll('.answer')].map(x => x.getBoundingClientRect().bottom)"
    )
    assert len(ends) == 2 and max(ends) < 720


@pytest.mark.parametrize("folder", sorted(x.parent for x in PAGES), ids=lambda path: path.name)
def test_markdown_links_lead_somewhere_and_every_record_is_reached(folder):
    for path in (folder / "README.md", *folder.glob("tables/*.md")):
        targets = re.findall(r"(?<!\\)\]\((.+?)\)", path.read_text(encoding="utf-8"))
        assert [x for x in targets if not (path.parent / x).exists()] == []
    page = (folder / "index.html").read_text(encoding="utf-8")
    stored = [
        x.relative_to(folder).as_posix()
        for y in ("runs", "robustness")
        for x in folder.glob(f"{y}/*")
    ]
    assert [name for name in stored if f'href="{name}"' not in page] == []
