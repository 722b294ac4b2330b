"""`text.vectors`: reading the files, naming the runs, and what the network starts from."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest
import torch
from projects import prepare_project, shipped_params, tiny_params, write_params, write_vectors

from pipeline.config.loading import checked_params
from pipeline.config.plan_files import SourceStatus, Status, StudyPlan
from pipeline.config.settings import Settings
from pipeline.contracts.network import Shapes
from pipeline.datasets.readers import cedo_splits, word_vectors
from pipeline.datasets.readers.word_vectors import read_extracts, read_file
from pipeline.errors import UserError
from pipeline.features.tokenizer import split_words
from pipeline.layers.words import WordEmbedding
from pipeline.planning.studies import plan_data, plan_studies
from pipeline.runs.files import RunFiles
from pipeline.runs.worker import carry_out
from pipeline.tools.predictor import Predictor
from pipeline.workflow import plan, stages

CLEAN = "the 0.5 -1.25\nx-ray 1e-1 2\nlung 3 4\n"
EXPECTED = {"the": [0.5, -1.25], "x-ray": [0.1, 2], "lung": [3, 4]}


def read(tmp_path, text, wanted=(), encoding="utf-8"):
    (path := tmp_path / "words.txt").write_bytes(text.encode(encoding))
    return {word: x.astype(float).round(5).tolist() for word, x in read_file(path, wanted).items()}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "3 2\n" + CLEAN.replace("\n", " \n"),
        "\ufeff\n" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(" ", "\t").rstrip(),
        CLEAN.title().replace("1E", "1e"),
        "Lung 9 9\n" + CLEAN + "THE 9 9\nlung 9 9\n",
        CLEAN + ". . . 9 9\n",
    ],
    ids=["glove", "word2vec", "windows", "tabs", "capitals", "cased", "phrases"],
)
def test_files_as_they_come_give_the_same_vectors(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("", "utf-8", "holds no word vectors"),
        (CLEAN + "cut 1", "utf-8", "line 4: expected a word and 2 finite"),
        (CLEAN + "odd 1 nan", "utf-8", "line 4"),
        (CLEAN + "long 1 2 3", "utf-8", "line 4"),
        (CLEAN.replace(".", ","), "utf-8", "line 1.*such as -0.25"),
        (CLEAN.replace(" ", ","), "utf-8", "line 1.*separated by spaces"),
        (CLEAN, "utf-16", "not UTF-8 text"),
        ("a" * 200_000, "utf-8", "too long"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named(tmp_path, text, encoding, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text, encoding=encoding)


@pytest.mark.slow
def test_a_file_is_streamed_and_only_leading_and_wanted_words_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(word_vectors, "LEADING_WORDS", 2)
    (path := tmp_path / "large.txt").write_text(
        "".join(f"w{number}{' 0.12345' * 50}\n" for number in range(20_000))
    )
    tracemalloc.start()
    actual = read_file(path, {"w19999", "absent"})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(actual) == ["w0", "w1", "w19999"] and peak < path.stat().st_size / 20


def test_words_are_split_as_the_release_does():
    actual = split_words(["Is the patient's X-ray, or is/are CT?"])
    assert list(actual) == ["is", "the", "patient", "'s", "x-ray", "or", "is/are", "ct"]


def test_each_chinese_character_is_a_word():
    assert list(split_words(["左肺有CT吗？"])) == ["左", "肺", "有", "ct", "吗"]


def test_the_extracts_know_every_word_of_the_authors_questions(real_data):
    vectors = read_extracts(real_data / "cedo-words")
    assert len(vectors) == 1208 and np.std([*vectors.values()]) == pytest.approx(0.37, abs=0.005)
    questions = cedo_splits.read_vqa_rad(None, real_data / "cedo-splits")["question"]
    known = json.loads((real_data / "cedo-words/vqa-rad/dictionary.json").read_bytes())[0]
    assert set(split_words(questions)) <= set(known)


def test_words_without_a_vector_start_at_the_vectors_spread_and_wide_ones_are_copies():
    torch.manual_seed(0)
    vectors = torch.cat([torch.zeros(200, 50), 0.37 * torch.randn(200, 50)])
    settings = Settings(text={"embedding": 100})
    embedding = WordEmbedding(settings, Shapes(400, 1, 1, 1, spare_words=150))
    embedding.start_from(vectors)
    actual = embedding.eval()(torch.arange(400))
    assert torch.equal(actual[200:], vectors[200:].repeat(1, 2)) and not actual[0].any()
    assert actual[1:200].std().item() == pytest.approx(0.37, abs=0.01)
    assert embedding.weight.shape == (250, 100)


def with_vectors(encoder, file="words.txt", **row):
    params = tiny_params(encoder)
    params["studies"]["tiny"]["rows"] = {"cedo": {"text": {"vectors": file, "embedding": 8}} | row}
    return params


def planned_run(root, params):
    write_params(root, params)
    return StudyPlan.read(plan.run(root).study_plan("tiny")).runs[0]


@pytest.mark.slow
def test_a_runs_name_follows_the_content_and_a_clone_needs_no_file(tmp_path, encoder):
    with pytest.raises(UserError, match=r"'words\.txt', which is neither a file nor `glove`"):
        planned_run(tmp_path, with_vectors(encoder))
    write_vectors(tmp_path / "words.txt", ["what", "is"], 4)
    first = planned_run(tmp_path, with_vectors(encoder)).id
    shutil.copy(tmp_path / "words.txt", tmp_path / "moved.txt")
    assert planned_run(tmp_path, with_vectors(encoder, "moved.txt")).id == first
    write_vectors(tmp_path / "words.txt", ["is", "what"], 4)
    assert (second := planned_run(tmp_path, with_vectors(encoder)).id) != first
    (tmp_path / "words.txt").unlink()
    assert planned_run(tmp_path, with_vectors(encoder)).id == second
    write_vectors(tmp_path / "words.txt", ["is"], 3)
    with pytest.raises(UserError, match=r"have 3 values, and text\.embedding is 8"):
        planned_run(tmp_path, with_vectors(encoder))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["cedo", "mevf_ban", "mscd"])
def test_a_word_outside_the_training_questions_keeps_its_vector(tmp_path, encoder, method):
    vectors = write_vectors(tmp_path / "words.txt", ["nodule", "lesion", "tumour"], 4)
    params = with_vectors(encoder, method=method, train={"weight_decay": 0.5, "epochs": 1})
    project = prepare_project(tmp_path, params)
    study = StudyPlan.read(project.study_plan("tiny"))
    carry_out(project, study.runs[0], study.execution, True)
    model = Predictor(RunFiles.of(project, study.runs[0]).weights, "cpu")
    embedding = next(x for x in model.model.modules() if isinstance(x, WordEmbedding))
    lesion, nodule = embedding(torch.tensor(model.tokenizer.encode("Lesion, nodule?").ids)).detach()
    assert lesion.tolist() == pytest.approx([*vectors["lesion"]] * 2)
    assert 0 < np.abs(nodule[:4].numpy() - vectors["nodule"]).max() < 0.1  # trained from it
    image = next(project.generated.glob("*/slake/imgs/*/source.jpg"))
    answers = {
        str(model.predict(image, f"Is it a {x}?").answers) for x in ("lesion", "tumour", "z")
    }
    assert len(answers) == 3
    if method == "cedo":
        stages.report(project)
        table = (project.reports / "tables/tiny.md").read_text(encoding="utf-8")
        assert "The vectors of words.txt cover 3." in table and "words from words.txt" in table


@pytest.mark.slow
def test_glove_is_checked_and_never_generated(tmp_path, encoder, real_data, monkeypatch):
    shutil.copytree(
        real_data / "cedo-words", tmp_path / "given/cedo-words", copy_function=shutil.copyfile
    )
    monkeypatch.setenv("MEDVQA_DATA", str(tmp_path / "given"))
    params = with_vectors(encoder, text={"vectors": "glove", "embedding": 300})
    project = prepare_project(tmp_path, params)
    assert any("-words-" in key for key in Status.read(project.status("features")).ready)
    (tmp_path / "given/cedo-words/slake/dictionary.json").write_text("[{}, []]")
    stages.download(project)
    assert "SHA-256 differs" in SourceStatus.read(project.sources).problems["cedo-words"]


@pytest.mark.slow
def test_vqa_ce_takes_its_words_from_the_full_file(tmp_path, encoder):
    row = {"text": {"vectors": "glove", "embedding": 300}, "features": {"regions": "."}}
    params = with_vectors(encoder, **row)
    params["studies"]["tiny"]["datasets"] = ["vqa-ce"]
    project = prepare_project(tmp_path, params)
    assert "glove.6B.zip" in str(Status.read(project.status("features")).problems)
    (folder := project.downloads / "glove-6b").mkdir(parents=True)
    write_vectors(folder / "glove.6B.300d.txt", ["what", "is"], 300)
    assert not Status.read(prepare_project(tmp_path, params).status("features")).problems


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["demo", "cpu", "paper"])
def test_the_radiology_methods_have_glove_except_in_the_demo(profile):
    params = checked_params(shipped_params() | {"profile": profile})
    runs = next(study.runs for study in plan_studies(params) if study.name == "cedo_cp")
    rows = {run.row: run.settings.text for run in runs}
    without = {name for name, text in rows.items() if text.vectors != "glove"}
    controls = {"prior", "rarer_prior", "without_glove"}
    assert without == (set(rows) if profile == "demo" else controls & set(rows))
    assert ("cedo-words" in plan_data(params, runs).sources) == (profile != "demo")
