"""`medvqa-repro ui`, and what a browser makes of it."""

import re
import shutil
import socket
import subprocess
import sys
from urllib.error import HTTPError
from urllib.parse import urlparse
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from mlflow_lab import Lab, free_port, lab_params
from projects import environment, write_params

from pipeline.errors import UserError
from pipeline.tools.ui import publish_profile, serve, shown_profiles

HOST = "127.0.0.1"
PATIENCE = 120_000  # milliseconds, for a busy machine


def test_profiles_with_records_are_shown_and_so_is_the_one_that_may_be_training(tmp_path):
    write_params(tmp_path, lab_params())
    assert shown_profiles(tmp_path, None) == ["demo"]
    (tmp_path / "reports/cpu/private/runs").mkdir(parents=True)
    (tmp_path / "reports/cpu/private/runs/a.json").touch()
    assert shown_profiles(tmp_path, None) == ["cpu", "demo"]
    assert shown_profiles(tmp_path, "paper") == ["paper", "cpu"]
    with pytest.raises(UserError, match="cpu"):
        shown_profiles(tmp_path, "cpus")


def test_a_port_in_use_is_refused_before_any_work(tmp_path):
    with socket.create_server((HOST, 0)) as taken, pytest.raises(UserError, match="--port"):
        serve(tmp_path, None, taken.getsockname()[1], browser=False)


@pytest.mark.slow
def test_a_profile_that_cannot_be_planned_is_shown_as_it_was(lab, capsys):
    experiment, before = lab.publish(), set(lab.runs())
    params = lab_params()
    params["studies"]["again"]["datasets"] = ["slaek"]
    write_params(lab.root, params)
    assert publish_profile(lab.root, "demo").experiment_id == experiment
    assert set(lab.runs()) == before and "slaek" in capsys.readouterr().err


@pytest.fixture(scope="module")
def address(reported_project, tmp_path_factory):
    """The one that the command prints."""
    lab = Lab(shutil.copytree(reported_project.root, tmp_path_factory.mktemp("ui") / "project"))
    port = free_port()
    command = [sys.executable, "-m", "pipeline", "ui", "--no-browser", "--port", str(port)]
    with subprocess.Popen(
        command, cwd=lab.root, env=environment(), stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            said = ""
            while "Ctrl-C" not in said and (line := server.stderr.readline()):
                said += line
            assert "5 to write" in said and "Warning" not in said, said
            yield re.search(r"The demo runs are at (\S+)", said)[1]
        finally:
            server.terminate()
        assert "Traceback" not in server.communicate()[1] and server.returncode == 0


@pytest.mark.slow
def test_the_server_answers_only_under_this_machines_name(address):
    place, opener = urlparse(address), build_opener(ProxyHandler({}))
    assert place.hostname == HOST
    page = f"http://{place.netloc}/"
    assert opener.open(page).status == 200
    with pytest.raises(HTTPError, match="403"):
        opener.open(Request(page, headers={"Host": "elsewhere.invalid"}))


@pytest.fixture(scope="module")
def tab():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        tab = browser.new_page(viewport={"width": 1600, "height": 1000})
        tab.set_default_timeout(PATIENCE)
        tab.context.route(lambda url: urlparse(url).hostname != HOST, lambda route: route.abort())
        yield tab


@pytest.mark.slow
def test_the_printed_address_leads_to_a_runs_scores_and_to_a_table(tab, address):
    tab.goto(address)
    tab.get_by_role("link", name="RMLVQA + MHO: 70.0 on SLAKE").click()
    for words, score in (("Held out", 70), ("Oracle", 80), ("Validation", 44)):
        figure = re.compile(f"^{words},.*Accuracy {score}.00")
        tab.get_by_role("listitem").filter(has_text=figure).wait_for()
    tab.go_back()
    with tab.context.expect_page() as opened:
        tab.get_by_role("link", name="modules", exact=True).click()
    opened.value.set_default_timeout(PATIENCE)
    assert "70.0" in opened.value.frame_locator("iframe").locator("table").first.inner_text()
