"""What figures show, and when they are drawn, from records that the tests make up."""

import shutil
import warnings
from unittest.mock import patch

import pytest
import seaborn as sns
from PIL import Image
from projects import shipped_params, short_params, write_params
from report.made_up import first_paper, loaded, planned, runs_of, shipped_study, table_of, write_run

from pipeline.config.plan_files import whole_plans
from pipeline.report.figures import drawing
from pipeline.report.figures.drawing import Drawing, line_styles, panels, save_figure
from pipeline.report.figures.files import assign_styles
from pipeline.report.figures.papers import forest
from pipeline.report.figures.sweeps import sweep
from pipeline.results.papers import rank_correlation
from pipeline.results.study import load_studies
from pipeline.workflow import plan, stages

pytestmark = pytest.mark.slow


def test_a_method_has_one_look_in_every_study_and_no_two_rows_of_a_figure_share_one(tmp_path):
    write_params(tmp_path, shipped_params() | {"profile": "cpu"})
    project = plan.run(tmp_path)
    studies, found = load_studies(project, whole_plans(project)), {}
    styles = assign_styles(studies)
    for study in studies:
        looks = line_styles(study, styles[study.name], study.plan.rows)
        found[study.name] = by_row = {
            row: (looks["palette"][study.row_name(row)], looks["dashes"][study.row_name(row)])
            for row in study.plan.rows
        }
        assert study.sweep_points or len(set(by_row.values())) == len(by_row), study.name
    assert found["otas_main"]["otas"] == found["otas_solvers"]["relaxed"] == found["beyond"]["otas"]
    assert found["cedo_cp"]["rmlvqa"] == found["cedo_modules"]["baseline"]
    assert found["cedo_cp"]["lpf"] == found["cedo_standard"]["lpf"]


def test_a_figures_palette_keeps_each_bands_colour(tmp_path):
    def draw():
        figure, axes = panels(1, 1)
        for place, colour in enumerate(sns.color_palette("husl", 13)):
            axes[0, 0].fill_between([place, place + 1], 0, 1, color=colour, alpha=0.15, lw=0)
            axes[0, 0].plot([0, 13], [1 + place / 9, 2], color=colour)
        figure.savefig(tmp_path / "full.png", dpi=100)
        return Drawing(figure, "", "")

    def colours(name, least):
        counts = Image.open(tmp_path / name).convert("RGB").getcolors(2**24)
        return {colour for count, colour in counts if count > least}

    save_figure(draw, tmp_path / "kept.png")
    assert len(colours("full.png", 2000)) > 10
    assert colours("full.png", 2000) <= colours("kept.png", 0)


def test_chinese_has_its_glyphs_and_dollars_stay_text(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Matplotlib warns of each glyph that it lacks
        title = r"肺在哪里 $\no_such_command$"
        save_figure(lambda: Drawing(panels(1, 1)[0], title, ""), tmp_path / "figure.png")
    assert (tmp_path / "figure.png").exists()


def test_a_sweep_shows_its_tables_means_and_none_is_drawn_through_one_point(tmp_path):
    study = {
        "method": "cedo",
        "datasets": ["slake"],
        "sweeps": {"width": [8, 16, 24]},
        "claims": {"Wider is better": {"row": "width=16", "against": "width=8"}},
    }
    project = planned(tmp_path, "cpu", {"swept": study})
    for run in runs_of(project, "swept"):
        if run.settings.width == 16:
            assert (sweep(loaded(project, "swept"), {}) is None) == (run.seed == 0)
        write_run(project, run, run.settings.width + 30 * run.seed, 90)
    study = loaded(project, "swept")
    (section,) = table_of(project, "swept").sections
    means = [section.at[x.row, "held_out.accuracy"]["mean"] for x in section.lines]
    axes = sweep(study, {}).figure.axes[0]
    assert list(axes.lines[0].get_ydata()) == means == [38, 46, 24]
    assert [x.get_text() for x in axes.get_xticklabels()] == [
        "8\n3 seeds",
        "16\n3 seeds",
        "24\n1 seed",
    ]


@pytest.mark.parametrize(("seeds", "left"), [([0], -41), ([0, 1, 2], -12)])
def test_one_seeds_effect_widens_the_plot_only_where_none_has_an_interval(tmp_path, seeds, left):
    study = {
        "method": "updn",
        "datasets": ["slake"],
        "seeds": seeds,
        "rows": {"base": {}, "steady": {"width": 8}, "flipped": {"width": 16, "seeds": [0]}},
        "claims": {row: {"row": row, "against": "base"} for row in ("steady", "flipped")},
    }
    project = planned(tmp_path, "cpu", {"mine": study})
    for run in runs_of(project, "mine"):
        write_run(project, run, 30 if run.row == "flipped" else 70, 80)
    assert forest(first_paper(project), {}).figure.axes[0].get_xlim()[0] == pytest.approx(left)


def test_scores_within_their_noise_get_no_rank_correlation(tmp_path):
    rows = ["ban", "san", "mfb", "updn", "rubi"]  # by their published accuracy
    study = shipped_study("cedo_cp", *rows) | {"datasets": ["slake-cp"], "method": "updn"}
    project = planned(tmp_path, "cpu", {"cedo_cp": study})
    for step, expected in ((1, None), (10, 1), (-10, -1)):
        for run in runs_of(project, "cedo_cp"):
            write_run(project, run, 50, 50 + step * rows.index(run.row))
        assert rank_correlation(loaded(project, "cedo_cp"), "slake-cp") == pytest.approx(expected)


def drawn_by_a_report(project):
    with patch.object(drawing, "save_figure", wraps=drawing.save_figure) as write:
        stages.report(project)
    return {call.args[1].stem for call in write.call_args_list if call.args[1].exists()}


def test_only_the_figures_whose_rows_changed_are_drawn_again_in_a_clone_too(tmp_path):
    study = {"method": "cedo", "datasets": ["slake"], "rows": {"cedo": {}}}
    studies = {"one": study | {"figures": {"selection": ["cedo"]}}, "other": study}
    project = planned(tmp_path, "cpu", studies)
    write_run(project, runs_of(project, "one")[0], 50, 60)
    assert drawn_by_a_report(project) == {"one_selection", "one_curves", "other_curves"}

    shutil.rmtree(tmp_path / "data")
    studies["one"]["rows"] = {"cedo": {}, "added": {"gms": False}}
    planned(tmp_path, "cpu", studies)
    write_run(project, runs_of(project, "one")[1], 40, 45)
    assert drawn_by_a_report(project) == {"one_curves"}
    assert drawn_by_a_report(project) == set()

    (project.reports / "figures/other_curves.png").unlink()
    assert drawn_by_a_report(project) == {"other_curves"}
    write_run(project, runs_of(project, "one")[0], 51, 60)
    assert len(drawn_by_a_report(project)) == 3


def test_a_new_row_changes_the_look_of_no_other(tmp_path):
    def styles(params):
        write_params(tmp_path, params | {"profile": "cpu"})
        project = plan.run(tmp_path)
        return assign_styles(load_studies(project, whole_plans(project)))

    params = short_params()
    before = styles(params)
    params["studies"]["otas_main"] = {"rows": {"mine": {"width": 32}}}
    after = styles(params)
    assert after["otas_main"].pop("mine") not in before["otas_main"].values()
    assert after == before
