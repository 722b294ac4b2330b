"""M2CAI-VQLA: its rule, its splits by video, and the check of its files."""

import hashlib
from dataclasses import replace

import pandas as pd
import pytest
from PIL import Image

from pipeline.config.refs import TableRef
from pipeline.datasets.catalogue import DATASETS
from pipeline.datasets.download.checks import check, source_folder
from pipeline.datasets.download.sources import SOURCES
from pipeline.datasets.prepared import make_table
from pipeline.datasets.readers import m2cai
from pipeline.datasets.table import BOX, part, sizes
from pipeline.errors import UserError

VIDEOS = [f"v{number:02}" for number in range(1, 11)]
LEFT_TOP, RIGHT_BOTTOM = (10, 10, 30, 20), (150, 70, 190, 90)


def write_frame(folder, name, *tools):
    """200 × 100 pixels. A tool is its name and its box."""
    objects = "".join(
        f"<object><name>{tool}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for tool, (x1, y1, x2, y2) in tools
    )
    for inner in ("Annotations", "JPEGImages"):
        (folder / inner).mkdir(parents=True, exist_ok=True)
    (folder / f"Annotations/{name}.xml").write_text(
        f"<annotation><size><width>200</width><height>100</height></size>{objects}</annotation>"
    )
    Image.new("RGB", (200, 100)).save(folder / f"JPEGImages/{name}.jpg")


@pytest.fixture
def ten_videos(tmp_path):
    for video in VIDEOS:
        write_frame(tmp_path / "m2cai16", f"{video}_000025", ("Hook", LEFT_TOP))
    return tmp_path / "m2cai16"


def table_of(name, folder, fold=None):
    return make_table(TableRef(key=name, dataset=name, fold=fold), {"m2cai16": str(folder)})


def videos(table):
    return {split: sorted(set(part(table, split)["patient"])) for split in sizes(table)}


@pytest.mark.parametrize(
    ("tools", "expected"),
    [
        (
            [("SpecimenBag", LEFT_TOP)],
            {
                "Where is the specimen bag located?": "left-top",
                "Which tool is in the left-top?": "specimen bag",
            },
        ),
        (
            [("Grasper", LEFT_TOP), ("Grasper", RIGHT_BOTTOM)],
            {
                "Which tool is in the left-top?": "grasper",
                "Which tool is in the right-bottom?": "grasper",
            },
        ),
        (
            [("Grasper", LEFT_TOP), ("Hook", LEFT_TOP)],
            {"Where is the grasper located?": "left-top", "Where is the hook located?": "left-top"},
        ),
    ],
)
def test_only_questions_with_one_right_answer_are_asked(tmp_path, tools, expected):
    write_frame(tmp_path, "v01_000025", *tools)
    table = m2cai.read(tmp_path)
    assert dict(zip(table["question"], table["answer"], strict=True)) == expected
    assert len(table) == len(expected)


@pytest.mark.parametrize(
    ("box", "quadrant", "scaled"),
    [
        ((90, 40, 110, 60), "right-bottom", [0.45, 0.4, 0.55, 0.6]),
        ((89, 39, 110, 60), "left-top", [0.445, 0.39, 0.55, 0.6]),
        ((150, -2, 205, 20), "right-top", [0.75, 0, 1, 0.2]),
    ],
)
def test_a_box_is_clipped_and_its_centre_gives_the_quadrant(tmp_path, box, quadrant, scaled):
    write_frame(tmp_path, "v01_000025", ("Hook", box))
    first = m2cai.read(tmp_path).iloc[0]
    assert first["answer"] == quadrant and first[BOX].tolist() == pytest.approx(scaled)


def test_the_splits_go_by_video_and_choosing_never_sees_a_test_video(ten_videos):
    train = ["v01", "v03", "v04", "v05", "v06", "v10"]
    assert videos(table_of("m2cai-vqla", ten_videos)) == {
        "train": train,
        "validation": ["v07", "v09"],
        "test": ["v02", "v08"],
    }
    assert videos(table_of("m2cai-vqla-dev", ten_videos)) == {
        "train": train,
        "test": ["v07", "v09"],
    }


def test_the_folds_test_each_of_eight_videos_once(ten_videos):
    count = DATASETS["m2cai-vqla-cv"].folds
    folds = [videos(table_of("m2cai-vqla-cv", ten_videos, fold)) for fold in range(count)]
    tested = [["v02", "v04"], ["v03"], ["v06"], ["v08"], ["v01", "v05", "v10"]]
    assert [fold["test"] for fold in folds] == tested
    for fold in folds:
        assert fold["validation"] == ["v07", "v09"]
        assert sorted(fold["train"] + fold["validation"] + fold["test"]) == VIDEOS


def test_the_files_are_checked_by_content_and_mirrored_copies_are_ignored(ten_videos):
    def joined(pattern):
        files = sorted(ten_videos.glob(pattern))
        return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()

    with pytest.raises(UserError, match="Annotations are not the published ones"):
        check(SOURCES["m2cai16"], ten_videos)
    source = replace(
        SOURCES["m2cai16"],
        contents={pattern: joined(pattern) for pattern in SOURCES["m2cai16"].contents},
        sizes={"train": 12, "validation": 4, "test": 4},
    )
    known = check(source, ten_videos)
    write_frame(ten_videos, "v01_000025_flip", ("Hook", RIGHT_BOTTOM))
    assert check(source, ten_videos) == known
    Image.new("RGB", (200, 100), "red").save(ten_videos / "JPEGImages/v03_000025.jpg")
    with pytest.raises(UserError, match="JPEGImages are not the published ones"):
        check(source, ten_videos)


def test_nothing_is_scored_against_a_part_of_the_set(ten_videos, monkeypatch):
    monkeypatch.setenv("MEDVQA_DATA", str(ten_videos.parent))
    with pytest.raises(UserError, match="the published set has"):
        source_folder("m2cai16", ten_videos / "downloads", download=False)


def test_a_damaged_annotation_is_named(ten_videos):
    (ten_videos / "Annotations/v04_000025.xml").write_text("<annotation><size>")
    with pytest.raises(UserError, match=r"v04_000025\.xml is not a PASCAL VOC annotation"):
        m2cai.read(ten_videos)


@pytest.mark.slow
def test_the_real_counts(real_data):
    folder = real_data / "m2cai16"
    tools = [tool for path in folder.glob("Annotations/*.xml") for tool in m2cai.read_tools(path)]
    assert len(tools) == 3929 and len({tool.name for tool in tools}) == 7
    table = table_of("m2cai-vqla", folder)
    assert sizes(table) == {"train": 4531, "validation": 720, "test": 1629}
    assert table["question_type"].value_counts().to_dict() == {"where": 3381, "which": 3499}
    assert sizes(table_of("m2cai-vqla-dev", folder)) == {"train": 4531, "test": 720}
    tested = pd.concat(part(table_of("m2cai-vqla-cv", folder, n), "test") for n in range(5))
    assert len(tested) == 4531 + 1629 and not tested.duplicated(["image", "question"]).any()
