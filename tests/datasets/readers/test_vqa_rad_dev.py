"""VQA-RAD's splits for choosing settings."""

import json

import pandas as pd

from pipeline.datasets.readers import vqa_rad, vqa_rad_dev
from pipeline.datasets.table import part


def test_vqa_rads_development_splits_hold_out_whole_groups_of_training_rows(real_data):
    folder, key = real_data / "vqa-rad", ["image", "question", "answer"]
    train = part(vqa_rad.read(folder), "train")
    strict, framed = vqa_rad_dev.read(folder), vqa_rad_dev.read_framed(folder)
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
