"""The split that is drawn for a table which states none."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from projects import write_dicom
from scipy.sparse.csgraph import connected_components

from pipeline.config.user_datasets import UserDataset
from pipeline.datasets.table import DRAWN, sizes
from pipeline.datasets.user import own
from pipeline.datasets.user.splitting import drawn_splits
from pipeline.errors import UserError
from pipeline.scoring.audit import audit

IMAGES = np.arange(40)


@pytest.fixture
def entry(tmp_path):
    """Of a table with one question for each of `IMAGES`, and the given further columns."""

    def entry(columns, **options):
        table = pd.DataFrame({"image": IMAGES, "question": "Is it?", "answer": "yes"} | columns)
        table.to_csv(tmp_path / "t.csv", index=False)
        return UserDataset(table=str(tmp_path / "t.csv"), images=str(tmp_path), **options)

    return entry


def parted(table, groups):
    """How many of the groups are in more than one split."""
    return int((table.groupby(groups)["split"].nunique() > 1).sum())


def write_slices(folder, patients):
    for image, patient in zip(IMAGES, patients, strict=True):
        write_dicom(folder / f"{image}.dcm", np.full((2, 2), image), PatientID=str(patient))


@pytest.mark.parametrize("header", ["patient_id", "Patient ID", "subject_id", "StudyInstanceUID"])
def test_a_patient_or_study_column_is_kept_together_unasked(entry, header):
    table = own.read_labels(entry({header: IMAGES // 4}))
    assert parted(table, IMAGES // 4) == 0
    assert sizes(table) == {"train": 28, "validation": 4, "test": 8}


def test_the_rows_order_does_not_matter_and_the_seed_does(entry):
    def splits(images, seed=0):
        table = own.read_labels(entry({"image": images, "patient": images // 2}, seed=seed))
        return table["split"].tolist()

    assert splits(IMAGES[::-1]) == splits(IMAGES)[::-1] != splits(IMAGES, seed=1)[::-1]


@pytest.mark.parametrize("split_by", ["Case No", "study", "patient"])
def test_a_named_column_does_not_part_a_patient(entry, split_by):
    columns = {"case_no": IMAGES // 2, "study_id": IMAGES, "patient_id": IMAGES // 4}
    assert parted(own.read_labels(entry(columns, split_by=split_by)), IMAGES // 4) == 0


def test_a_doubtful_column_is_asked_about_and_both_answers_work(entry):
    columns = {"Case": IMAGES // 4}
    with pytest.raises(UserError, match=r"Is 'Case' a patient.*--split-by Case.*--split-by image"):
        own.read_labels(entry(columns))
    assert parted(own.read_labels(entry(columns, split_by="Case")), IMAGES // 4) == 0
    assert parted(own.read_labels(entry(columns, split_by="image")), IMAGES // 4) > 0


def test_saying_no_to_a_doubtful_column_keeps_the_studies_together(entry):
    columns = {"series": IMAGES % 2, "study_id": IMAGES // 4}
    with pytest.raises(UserError, match="if not, with `--split-by study`"):
        own.read_labels(entry(columns))
    assert parted(own.read_labels(entry(columns, split_by="study")), IMAGES // 4) == 0


def test_a_column_that_would_part_nothing_is_not_asked_about(entry):
    assert own.read_labels(entry({"case_id": IMAGES})).attrs[DRAWN] == "image"


def test_dicom_patients_are_kept_together_and_counted(entry, tmp_path):
    write_slices(tmp_path, IMAGES // 4)
    drawn = own.read(entry({}))
    assert parted(drawn, IMAGES // 4) == 0 and audit(drawn).shared_patients == 0
    stated = own.read(entry({"split": np.where(IMAGES < 30, "train", "test")}))
    assert audit(stated).shared_patients == 1


def test_dicom_patients_count_where_the_patient_column_has_gaps(entry, tmp_path):
    write_slices(tmp_path, IMAGES // 4)
    table = own.read(entry({"patient": np.where(IMAGES < 4, "P0", "")}))
    assert parted(table, IMAGES // 4) == 0


def test_one_id_for_everybody_is_asked_about_unless_a_column_knows_better(entry, tmp_path):
    write_slices(tmp_path, ["ANONYMOUS"] * len(IMAGES))
    with pytest.raises(UserError, match=r"one DICOM PatientID.*placeholder.*--split-by image"):
        own.read(entry({}))
    assert sizes(own.read(entry({}, split_by="image")))["test"] == 8
    assert parted(own.read(entry({"patient": IMAGES // 4})), IMAGES // 4) == 0


def test_an_id_for_each_file_does_not_settle_a_doubtful_column(entry, tmp_path):
    write_slices(tmp_path, IMAGES)
    with pytest.raises(UserError, match="Is 'case' a patient"):
        own.read(entry({"case": IMAGES // 4}))


def test_copies_of_an_image_stay_together_whatever_their_names_and_formats(entry, tmp_path):
    for image in IMAGES.tolist():
        Image.new("L", (2, 2), image % 10).save(tmp_path / f"{image}.{('png', 'tif')[image > 19]}")
    table = own.read(entry({}))
    assert parted(table, IMAGES % 10) == 0 and audit(table).shared_images == 0


@given(st.lists(st.tuples(*[st.integers(0, 30)] * 4), min_size=2, max_size=12))
def test_no_chain_of_ties_is_ever_cut(ties):
    ties = np.array([*ties, (99, 99, 99, 99)])
    patients, studies, images, pixels = ties.astype(str).T
    rows = pd.DataFrame({"patient": patients, "study": studies})
    table = pd.DataFrame({"image": images, "pixels": pixels})
    table["split"], _ = drawn_splits(rows, table, UserDataset(table="t.csv"))
    _, chains = connected_components((ties[:, None] == ties).any(2))
    assert parted(table, chains) == 0 and {"train", "test"} <= set(table["split"])
