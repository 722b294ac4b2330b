"""params.yaml: its checks, the order of its settings, and the names of runs."""

import re
from pathlib import Path

import pytest
from projects import REPOSITORY, shipped_params, tiny_params, write_params

from pipeline.bench.steps import PUBLISHED
from pipeline.config.layers import row_settings
from pipeline.config.loading import checked_params, load_params
from pipeline.config.plan_files import StudyPlan
from pipeline.errors import UserError
from pipeline.planning.plan import plan_project, plan_runs
from pipeline.planning.studies import plan_data, plan_studies
from pipeline.runs.files import RunFiles
from pipeline.workflow import plan


def runs(params):
    return [run for study in plan_studies(checked_params(params)) for run in study.runs]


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
        (f"{ROW}.otam", False, "did you mean 'transport', which is OTAM?"),
        (f"{ROW}.cam", False, "did you mean 'coattention', which is CAM?"),
        (f"{ROW}.made_elsewhere", "x", "predictions"),
        ("reuse", "current", "reuse: Input should be a valid boolean"),
        ("format", 3, "is for a newer medvqa-repro"),
        ("methods.cedo.inherit", "no", "methods.cedo.inherit: it is true or false"),
        (f"{ROW}.epochs", 3, "did you mean 'train: {epochs: ...}'?"),
        (f"{ROW}.method", "rmlvq", f"{ROW}: unknown method 'rmlvq'; did you mean 'rmlvqa'?"),
        (f"{ROW}.network", "updown", "did you mean 'updn'?"),
        (f"{ROW}.train.epochs", 0, f"{ROW}.train.epochs: Input should be greater than 0, not 0"),
        (f"{ROW}.train.learning_rate", "0,002", "valid number"),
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
        ("metrics", ["a:recall", "b:recall"], "a:recall and b:recall would both be called"),
        ("studies.tiny.by", ["qestion type"], "did you mean 'question_type'?"),
        ("studies.a b;c", {"datasets": ["slake"], "rows": {"x": {}}}, "use only letters"),
    ],
)
def test_mistakes_are_named(path, value, message):
    with pytest.raises(UserError, match=re.escape(message)):
        plan_studies(checked_params(change(tiny_params(), path, value), Path("params.yaml")))


@pytest.mark.slow
def test_a_latex_column_is_checked_before_anything_is_trained(tmp_path):
    params = change(tiny_params(), "studies.tiny.latex_columns", ["held_out.acuracy"])
    write_params(tmp_path, params)
    with pytest.raises(UserError, match=r"did you mean 'held_out\.accuracy'"):
        plan.run(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("width", 1_000_000, "parameters are past the limit of 1e+11"),
        ("text.embedding", 10**12, "past the limit"),
        ("width", 10**17, "rows.cedo: its network cannot take a step"),
        ("width", 10**200, "rows.cedo.width: this number is too large"),
    ],
)
def test_a_network_of_outlandish_size_is_refused(tmp_path, key, value, message):
    write_params(tmp_path, change(tiny_params(), f"{ROW}.{key}", value))
    with pytest.raises(UserError, match=re.escape(message)):
        plan_project(tmp_path)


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
@pytest.mark.slow
def test_outlandish_yaml_gets_a_message(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_params(tmp_path / "params.yaml")


@pytest.mark.slow
def test_yaml_is_read_as_dvc_reads_it(tmp_path):
    text = (REPOSITORY / "params.yaml").read_text(encoding="utf-8")
    path = tmp_path / "params.yaml"
    added = "cedo_cp:\n    rows:\n      no: {train: {learning_rate: 1e-4}}\n      0.5:"
    edited = text.replace("only: []", "only: cedo_cp").replace("cedo_cp: {}", added)
    path.write_text(edited, encoding="utf-8-sig", newline="\r\n")
    params = load_params(path)
    rows = params.studies["cedo_cp"].rows
    assert params.only == ["cedo_cp"] and rows["no"].train.learning_rate == 0.0001 and "0.5" in rows
    path.write_text(text + "profile: cpu\n", encoding="utf-8")
    with pytest.raises(UserError, match="duplicate key"):
        load_params(path)


def test_settings_apply_in_the_order_method_profile_study_row():
    params = tiny_params()
    layers = ["methods.cedo", "profiles.demo.methods.updn", "studies.tiny.settings", ROW]
    for number, layer in enumerate(layers, 1):
        given = checked_params(change(params, f"{layer}.train.batch_size", number))
        study = given.studies["tiny"]
        settings = row_settings(given, study, study.rows["cedo"])
        assert (settings.train.batch_size, settings.train.clip) == (number, 0.25)


@pytest.mark.parametrize(
    ("path", "value", "same"),
    [
        ("execution", {"executor": "slurm", "threads": 4}, True),
        ("studies.tiny.title", "Another", True),
        ("keep_weights", [], True),
        (f"{ROW}.margin.scale", 16.0, True),
        (f"{ROW}.title", "Another", True),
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


@pytest.mark.slow
def test_a_figure_leaves_out_rows_that_it_cannot_show_and_says_so(tmp_path, capfd):
    figures = {"gms": ["cedp", "cedo"], "collapse": "cedo"}
    write_params(tmp_path, change(tiny_params(), "studies.tiny.figures", figures))
    planned = StudyPlan.read(plan.run(tmp_path).study_plan("tiny"))
    assert planned.figures.changed() == {"gms": ["cedo"]}
    said = capfd.readouterr().err
    assert "tiny.figures.gms leaves out the unknown row 'cedp'; did you mean 'cedo'?" in said
    assert "tiny.figures.collapse leaves out 'cedo', since it needs `transport`" in said


@pytest.mark.slow
def test_a_profiles_weights_and_regions_reach_only_the_rows_that_can_use_them():
    methods = {"otas": {"trunk": {"weights": "mine"}}, "updn": {"features": {"regions": "mine"}}}
    params = change(shipped_params(), "profiles.paper.methods", methods)
    found = runs(params | {"profile": "paper", "only": ["otas_main", "cedo_cp"]})
    rows = {run.row: run.settings for run in found}
    assert (rows["cat_vil"].trunk.weights, rows["visualbert"].trunk.weights) == ("mine", None)
    assert rows["ban"].features.changed() == {"regions": "mine"}
    assert rows["mevf_ban"].features.changed() == {"encoder": "pixels", "size": [128, 128]}


@pytest.mark.slow
def test_only_narrows_the_data_too():
    params = shipped_params() | {"profile": "cpu", "only": ["otas_main@slake-vqla-cv"]}
    data = plan_data(checked_params(params), runs(params))
    assert data.sources == ["slake"]
    assert [table.dataset for table in data.tables] == ["slake-vqla-cv"] * 5


@pytest.mark.slow
def test_the_benchmark_times_the_paper_profiles_methods():
    params = shipped_params() | {
        "profile": "paper",
        "only": ["otas_main", "cedo_cp", "cedo_released"],
    }
    planned = {run.row: run.settings for run in runs(params)}
    data = {"features": True, "trunk": {"weights"}, "text": {"vectors", "without_vector"}}
    data |= {"answers": {"classes", "as_typed"}}
    for name, (settings, workload) in PUBLISHED.items():
        assert settings.model_dump(exclude=data) == planned[name].model_dump(exclude=data)
        assert workload.cells == planned[name].features.grid ** 2


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["cpu", "paper"])
def test_the_committed_records_are_fresh_and_belong_to_the_plan(profile):
    """An edit that renames these runs, or makes them stale, must come with their new records."""
    planned = plan_runs(REPOSITORY, profile)
    files = [RunFiles.of(planned.project, run) for run in planned.all_runs]
    fresh = {x.run.id for x in files if x.current_record()}
    committed = {path.stem for path in planned.project.records.glob("*.json")}
    detailed = {path.stem for path in planned.project.details("*").parent.glob("*.json")}
    assert committed and committed == fresh and detailed <= fresh
