"""The readers of SLAKE, VQA-RAD and EndoVis."""

import json

import pandas as pd
import pytest

from pipeline.config.common import CpSplit
from pipeline.config.refs import TableRef
from pipeline.datasets.catalogue import DATASETS
from pipeline.datasets.download.checks import check, image_names
from pipeline.datasets.download.sources import SOURCES
from pipeline.datasets.prepared import make_table
from pipeline.datasets.readers import endovis, vqa_rad
from pipeline.datasets.readers.slake import link
from pipeline.datasets.table import BOX, part, read_rows, sizes
from pipeline.errors import UserError


def table_of(dataset, folder, **rule):
    ref = TableRef(key=dataset, dataset=dataset, cp_split=CpSplit(**rule))
    return make_table(ref, {name: str(folder / name) for name in SOURCES})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "rule", "expected"),
    [
        ("slake", {}, [4919, 1053, 1061]),
        ("slake-vqla", {}, [1037, 214, 209]),
        ("slake-cp", {}, [3843, 1053, 2137]),
        ("slake-cp-built", {"rest": 0.8, "rounding": "down"}, [3843, 1053, 2137]),
        ("vqa-rad", {}, [3064, 451]),
        ("vqa-rad-original", {}, [3064, 451]),
        ("vqa-rad-cp", {}, [2330, 1185]),
        ("vqa-rad-cp-built", {"rest": 0.8, "rounding": "nearest"}, [2330, 1185]),
    ],
)
def test_real_split_sizes(real_data, dataset, rule, expected):
    table, source = table_of(dataset, real_data, **rule), DATASETS[dataset].sources[0]
    assert list(sizes(table).values()) == expected
    assert (table["answer"] != "").all() and set(table["answer_type"]) == {"open", "closed"}
    assert set(table["image"]) <= set(image_names(SOURCES[source], real_data / source))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["slake", "vqa-rad", "cedo-splits", "m2cai16"])
def test_the_real_sources_pass_their_checks(real_data, name):
    assert check(SOURCES[name], real_data / name)
    assert len(image_names(SOURCES[name], real_data / name)) == SOURCES[name].images


def test_slakes_question_types_equal_the_cedo_authors(real_data):
    ours, theirs = (
        table_of(name, real_data).query("split != 'validation'") for name in ("slake", "slake-cp")
    )
    assert ours["question_type"].value_counts().equals(theirs["question_type"].value_counts())


def test_the_endovis_sample_is_read_and_its_missing_frames_are_named(endovis_sample):
    table = endovis.read_2018(endovis_sample)
    assert sizes(table) == {"train": 9014, "test": 2686} and table["answer"].nunique() == 18
    assert table[BOX].min().min() == 0 and table[BOX].max().max() == 1
    with pytest.raises(UserError, match=r"1,999 of 2,007 images are missing.*grand-challenge"):
        check(SOURCES["endovis18"], endovis_sample)


@pytest.mark.parametrize("folder", ["vqla", "vqla/label"])
@pytest.mark.parametrize("box", ["1, 513, 1281, 2000", "1281,2000,1,513"])
def test_endovis_labels_as_users_have_them(tmp_path, folder, box):
    (tmp_path / folder).mkdir(parents=True)
    text = f"\n Where is  it? | Left-Top | {box} \n\n"
    (tmp_path / folder / "seq1_frame015.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / folder / "._seq1_frame015.txt").write_bytes(b"\0\5\x16\xff")
    (row,) = endovis.read_2017(tmp_path)[["image", "question", "answer", *BOX]].to_numpy().tolist()
    assert row == ["left_frames/seq1_frame015.jpg", "Where is it?", "left-top", 0, 0.5, 1, 1]


@pytest.mark.parametrize("line", ["q|a", "q||1,2,3,4", "q|a|1,2,3", "q|a|1,2,inf,4"])
def test_a_bad_label_is_named_by_file_and_line(tmp_path, line):
    (tmp_path / "frame.txt").write_text(f"q|a|1,2,3,4\n{line}")
    with pytest.raises(UserError, match=r"frame\.txt, line 2"):
        list(endovis.read_labels(tmp_path / "frame.txt"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[{", "not valid JSON"), ("{}", "list of objects"), ("[{}]", "entry 1: no 'answer'")],
)
def test_bad_json_is_named(tmp_path, text, cause):
    (tmp_path / "train.json").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_rows(tmp_path / "train.json", ["answer"])


@pytest.mark.parametrize(
    ("question", "answer", "box"),
    [
        ("Which is next to the lung?", "LIVER", (4, 4, 5, 5)),  # the answer comes first
        ("Are the lungs healthy?", "Yes", (0, 0, 3, 1)),
        ("Is the left lung healthy?", "Yes", (2, 0, 3, 1)),
        ("Is the liver beside the lung?", "Yes", None),
        ("Is the liver seen?", "Liver, Lung", None),
        ("Is there a sliver?", "No", None),
    ],
)
def test_the_slake_vqla_rule(question, answer, box):
    boxes = {"right lung": [(0, 0, 1, 1)], "left lung": [(2, 0, 3, 1)], "liver": [(4, 4, 5, 5)]}
    assert link(question, answer, boxes) == box


def test_vqa_rads_development_splits_hold_out_whole_groups_of_training_rows(real_data):
    folder, key = real_data / "vqa-rad", ["image", "question", "answer"]
    train = part(vqa_rad.read(folder), "train")
    strict, framed = vqa_rad.read_dev(folder), vqa_rad.read_dev_framed(folder)
    assert sorted(framed[key].to_numpy().tolist()) == sorted(train[key].to_numpy().tolist())
    assert part(strict, "test").equals(part(framed, "test"))
    rows = [
        x
        for x in json.loads((folder / vqa_rad.LABELS).read_bytes())
        if "test" not in x["phrase_type"]
    ]
    held = set(zip(*(part(strict, "test")[name] for name in key[:2]), strict=True))
    groups = pd.Series(
        [
            (f"{vqa_rad.IMAGES}/{x['image_name']}", " ".join(x["question"].split())) in held
            for x in rows
        ]
    ).groupby([x["qid_linked_id"] for x in rows])
    assert (groups.nunique() == 1).all() and 0.2 < groups.first().mean() < 0.3
