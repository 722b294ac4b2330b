"""params.yaml: its checks, the order of its settings, and the names of runs."""

import re
import shutil

import pytest
from projects import REPOSITORY, shipped_params, tiny_params, write_params

from pipeline.bench.workloads import PUBLISHED
from pipeline.config.loading import load_params
from pipeline.config.params import Params
from pipeline.config.plan_files import StudyPlan, with_members
from pipeline.errors import UserError
from pipeline.measurement.robustness.scores import RobustnessScores
from pipeline.planning.expand import plan_data, plan_studies
from pipeline.planning.fingerprint import PACKAGE, code_hash
from pipeline.project import Project
from pipeline.runs.record import Record
from pipeline.stages import plan


def runs(params):
    return [run for study in plan_studies(Params.model_validate(params)) for run in study.runs]


def change(params, path, value):
    *parents, key = path.split(".")
    place = params
    for parent in parents:
        place = place.setdefault(parent, {})
    place[key] = value
    return params


ROW = "studies.tiny.rows.cedo"
IPOT_ONE_WAY = {"solver": "ipot", "direction": "image_to_question"}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("profil", "cpu", "unknown key 'profil'; did you mean 'profile'?"),
        ("profile", "CPU", "unknown profile 'CPU'; did you mean 'cpu'?"),
        ("only", ["tinny"], "only: unknown study 'tinny'; did you mean 'tiny'?"),
        ("keep_weights", ["cedoo"], "did you mean 'cedo'?"),
        (
            "methods.otas.transport.wieght",
            1,
            "methods.otas.transport: unknown key 'wieght'; did you mean 'weight'?",
        ),
        ("profiles.paper.methods.otas.Width", 8, "did you mean 'width'?"),
        ("profiles.paper.methods.ota.width", 8, "unknown method 'ota'; did you mean 'otas'?"),
        ("methods.updn.extends", "cedo", "extends itself"),
        (f"{ROW}.epochs", 3, "did you mean 'train: {epochs: ...}'?"),
        (f"{ROW}.method", "rmlvq", f"{ROW}: unknown method 'rmlvq'; did you mean 'rmlvqa'?"),
        (f"{ROW}.network", "updown", "did you mean 'updn'?"),
        (f"{ROW}.train.epochs", 0, f"{ROW}.train.epochs: Input should be greater than 0, not 0"),
        (f"{ROW}.train.learning_rate", "0,002", "valid number"),
        (f"{ROW}.width", 1_000_000, "parameters are past the limit of 1e+11"),
        (f"{ROW}.text.embedding", 10**12, "past the limit"),
        (f"{ROW}.width", 10**200, "rows.cedo.width: this number is too large"),
        (f"{ROW}.asam", True, "'updn' does not support `asam`"),
        (f"{ROW}.contrastive", False, "needs `contrastive: true`"),
        (f"{ROW}.method", "otas", "learns boxes, and slake has none"),
        (ROW, {"method": "otas", "width": 15}, "not a multiple of trunk.heads"),
        (ROW, {"method": "otas", "text": {"length": 10}}, "must not exceed 9"),
        (ROW, {"method": "block_tucker", "fusion": {"size": 41}}, "multiple of fusion.chunks"),
        (ROW, {"method": "otas", "transport": IPOT_ONE_WAY}, "only the relaxed solver has"),
        (ROW, {"method": "mfb", "margin": True}, "'mfb' does not support `margin`"),
        (ROW, {"method": "mevf_ban", "features": {"size": [33, 32]}}, "multiples of 4"),
        (f"{ROW}.text.encoder", "a/b", "'updn' does not support `text.encoder`"),
        (f"{ROW}.debias.method", "lpf", "'updn' does not support `debias`"),
        (f"{ROW}.features.encoder", "pixels", "does not support `features.encoder: pixels`"),
        (f"{ROW}.profiles", ["papers"], "did you mean 'paper'?"),
        ("studies.tiny.rows", {}, "needs `rows` or `sweeps`"),
        ("studies.tiny.sweeps", {"mho.questoin": [1]}, "sweeps: mho: unknown key 'questoin'"),
        ("studies.tiny.sweeps", {"train.epochs": [1, 0]}, "train.epochs: Input should be greater"),
        ("studies.tiny.datasets", ["vqa-ce"], "has no pictures"),
        ("studies.tiny.datasets", ["slake_cp"], "did you mean 'slake-cp'?"),
        ("studies.tiny.datasets", ["endovis17"], "only a test set"),
        ("studies.tiny.datasets", ["vqa-rad-original"], "has no dataset of the chosen studies"),
        ("studies.a b;c", {"datasets": ["slake"], "rows": {"x": {}}}, "use only letters"),
    ],
)
def test_mistakes_are_named(tmp_path, path, value, message):
    write_params(tmp_path, change(tiny_params(), path, value))
    with pytest.raises(UserError, match=re.escape(message)):
        plan_studies(load_params(tmp_path / "params.yaml"))


LAUGHS = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("reuse: 2026-13-45", "not valid YAML: month must be"),
        ("only: " + "[" * 3000 + "]" * 3000, "nested too deeply"),
        ("only: &loop [*loop]", "nested too deeply"),
        ("only: " + "9" * 5000, "not valid YAML"),
        (LAUGHS, "over 1,000,000 values"),
    ],
    ids=range(5),
)
def test_outlandish_yaml_gets_a_message(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_params(tmp_path / "params.yaml")


def test_yaml_is_read_as_dvc_reads_it(tmp_path):
    text = (REPOSITORY / "params.yaml").read_text(encoding="utf-8")
    path = tmp_path / "params.yaml"
    added = "      no: {train: {learning_rate: 1e-4}}\n      0.5:\n"
    path.write_text(
        text.replace("only: []", "only: cedo_cp") + added, encoding="utf-8-sig", newline="\r\n"
    )
    params = load_params(path)
    rows = list(params.studies.values())[-1].rows
    assert params.only == ["cedo_cp"] and rows["no"].train.learning_rate == 0.0001 and "0.5" in rows
    path.write_text(text + "profile: cpu\n", encoding="utf-8")
    with pytest.raises(UserError, match="duplicate key"):
        load_params(path)


def test_settings_apply_in_the_order_method_profile_study_row():
    params = tiny_params()
    layers = ["methods.cedo", "profiles.demo.methods.updn", "studies.tiny.settings", ROW]
    for number, layer in enumerate(layers, 1):
        settings = runs(change(params, f"{layer}.train.batch_size", number))[-1].settings
        assert (settings.train.batch_size, settings.train.clip) == (number, 0.25)


@pytest.mark.parametrize(
    ("path", "value", "same"),
    [
        ("execution", {"executor": "slurm", "threads": 4}, True),
        ("studies.tiny.title", "Another", True),
        ("keep_weights", [], True),
        (f"{ROW}.margin.scale", 16.0, True),
        (f"{ROW}.cp_split.seed", 3, True),  # SLAKE is not a built split
        (f"{ROW}.margin.scale", 8, False),
        (f"{ROW}.features.grid", 2, False),
        ("profiles.demo.seeds", [1], False),
        ("profiles.demo.synthetic.seed", 1, False),
        ("profiles.demo.synthetic", None, False),
    ],
)
def test_what_names_a_run(path, value, same):
    assert (runs(change(tiny_params(), path, value))[-1].id == runs(tiny_params())[-1].id) == same


def test_rows_with_equal_settings_are_one_run():
    rows = {"cedo": {"mho": False, "gms": False, "dlr": False}, "rmlvqa": {"method": "rmlvqa"}}
    planned = runs(change(tiny_params(), "studies.tiny.rows", rows) | {"profile": "cpu"})
    assert len(planned) == 2 * len({run.id for run in planned})
    assert all(run.keep_weights for run in planned)


def test_a_sweep_varies_one_setting_at_a_time_on_top_of_each_row():
    params = change(tiny_params(), "studies.tiny.rows", {"cedo": {"mho": {"image": 0.5}}})
    params["studies"]["tiny"]["sweeps"] = {"mho.question": [0.1, 0.2], "gms": False}
    found = {
        run.row: (run.settings.mho.question, run.settings.mho.image, run.settings.gms.enabled)
        for run in runs(params | {"keep_weights": []})
    }
    assert found == {
        "cedo mho.question=0.1": (0.1, 0.5, True),
        "cedo mho.question=0.2": (0.2, 0.5, True),
        "cedo gms=False": (0.005, 0.5, False),
    }


def test_a_figure_leaves_out_rows_that_it_cannot_show_and_says_so(tmp_path, capfd):
    figures = {"gms": ["cedp", "cedo"], "collapse": "cedo"}
    write_params(tmp_path, change(tiny_params(), "studies.tiny.figures", figures))
    planned = StudyPlan.read(plan.run(tmp_path).study_plan("tiny"))
    assert planned.figures.changed() == {"gms": ["cedo"]}
    said = capfd.readouterr().err
    assert "tiny.figures.gms leaves out the unknown row 'cedp'; did you mean 'cedo'?" in said
    assert "tiny.figures.collapse leaves out 'cedo', since it needs `transport`" in said


def test_a_profiles_weights_and_regions_reach_only_the_rows_that_can_use_them():
    methods = {"otas": {"trunk": {"weights": "mine"}}, "updn": {"features": {"regions": "mine"}}}
    params = change(shipped_params(), "profiles.paper.methods", methods)
    found = runs(params | {"profile": "paper", "only": ["otas_main", "cedo_cp"]})
    rows = {run.row: run.settings for run in found}
    assert (rows["cat_vil"].trunk.weights, rows["visualbert"].trunk.weights) == ("mine", None)
    assert rows["ban"].features.changed() == {"regions": "mine"}
    assert rows["mevf_ban"].features.changed() == {"encoder": "pixels", "size": [128, 128]}


def test_only_narrows_the_data_too():
    params = Params.model_validate(shipped_params() | {"profile": "cpu", "only": ["otas_main"]})
    data = plan_data(params, plan_studies(params))
    assert data.sources == ["slake"]
    assert [table.dataset for table in data.tables] == ["slake-vqla", *["slake-vqla-cv"] * 5]


@pytest.mark.parametrize(
    ("old", "new", "renamed"),
    [
        ("Dropout(0.2)", "Dropout(\n0.2)  # a comment", False),
        ("Anderson et al. 2018", "Another docstring", False),
        ("Dropout(0.2)", "Dropout(0.3)", True),
    ],
)
def test_a_hash_of_source_ignores_comments_and_follows_imports(tmp_path, old, new, renamed):
    """It names the runs of a class that has no revision."""
    file = shutil.copytree(PACKAGE, tmp_path / "pipeline") / "methods/radiology/updn.py"
    text = file.read_text(encoding="utf-8")
    assert old in text
    file.write_text(text.replace(old, new), encoding="utf-8")
    hashes = {
        code_hash(["pipeline.methods.radiology.branch"], ["methods"], x)
        for x in (PACKAGE, file.parents[2])
    }
    assert len(hashes) == 1 + renamed


def test_the_benchmark_times_the_paper_profiles_methods():
    params = shipped_params() | {"profile": "paper", "only": ["otas_main", "cedo_cp"]}
    planned = {run.row: run.settings for run in runs(params)}
    weights = {"features": True, "trunk": {"weights"}, "text": {"vectors"}}
    for name, (settings, workload) in PUBLISHED.items():
        assert settings.model_dump(exclude=weights) == planned[name].model_dump(exclude=weights)
        assert workload.cells == planned[name].features.grid ** 2


def test_the_committed_results_belong_to_the_current_plan(monkeypatch):
    """An edit that renames these runs must come with their new records."""
    monkeypatch.chdir(REPOSITORY)
    planned = {run.id for run in with_members(runs(shipped_params() | {"profile": "cpu"}))}
    committed = {path.stem for path in (REPOSITORY / "reports/cpu/runs").glob("*.json")}
    detailed = {path.stem for path in (REPOSITORY / "reports/cpu/details").glob("*.json")}
    assert committed == planned and detailed <= planned


def test_the_committed_report_says_whether_older_code_made_it():
    """An edit to the loop or the sweep needs new records, or a report that says so."""
    project = Project("cpu", REPOSITORY)
    plans = plan_studies(Params.model_validate(shipped_params() | {"profile": "cpu"}))
    page = (project.reports / "index.html").read_text(encoding="utf-8")
    trained = (
        Record.read(project.records / f"{run.id}.json").shared_code != run.shared_code
        for study in plans
        for run in study.runs
    )
    swept = (
        RobustnessScores.read(project.swept(x)).code != study.sweep_code
        for study in plans
        for x in study.swept
    )
    assert ("made by older code" in page, "scored by older code" in page) == (
        any(trained),
        any(swept),
    )
