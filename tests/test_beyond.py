"""Our own network, the two crossings, and the data that their settings were chosen on."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from projects import write_transformer
from tiny import CEDO, OTAS, ROWS, SURGICAL, build, gradients

from pipeline.config.settings import Features, Settings
from pipeline.datasets import vqa_rad, vqa_rad_dev
from pipeline.datasets.table import part
from pipeline.errors import UserError
from pipeline.features.transformer import TransformerEncoder
from pipeline.models.locator import cell_centres
from pipeline.objectives.pointing import box_shares
from pipeline.training.mismatch import with_mismatched
from pipeline.training.step import Stepper

POINTER = SURGICAL | {"network": "pointer"}
CEDO_SWITCHES = {"mho": True, "gms": True, "dlr": True, "contrastive": True}
sides = st.lists(st.integers(0, 60), min_size=2, max_size=2, unique=True).map(sorted)


@given(sides, sides)
def test_a_boxs_shares_are_those_of_its_pixels(across, down):
    pixels = np.zeros((60, 60))
    pixels[slice(*down), slice(*across)] = 1
    expected = pixels.reshape(4, 15, 4, 15).sum((1, 3)).flatten() / pixels.sum()
    box = torch.tensor([[across[0], down[0], across[1], down[1]]]) / 60
    assert box_shares(box, 16)[0].numpy() == pytest.approx(expected, abs=1e-5)


def test_cells_are_listed_row_by_row():
    assert cell_centres(4).tolist() == [[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]]


def test_the_pointer_learns_to_put_its_box_on_a_marked_cell():
    settings, data, model = build(POINTER | {"train": {"learning_rate": 0.01}})
    stepper, batch = Stepper(model, settings, data.vocabulary.counts), data.train.batch(ROWS)
    for _ in range(120):
        marked = torch.randint(9, (len(ROWS),))
        batch.image = torch.randn_like(batch.image)
        batch.image[ROWS, marked, :3] += 5
        centres = cell_centres(9)[marked]
        batch.targets.box = torch.cat([centres - 1 / 6, centres + 1 / 6], 1)
        stepper.step(batch)
    output = model.eval()(batch.image, batch.questions)
    assert output.attention.argmax(1).equal(marked)
    assert (output.box[:, :2] - centres).abs().max() < 0.08


def test_mismatched_rows_balance_yes_and_no_from_training_rows_alone():
    answers = ["yes"] * 90 + ["no"] * 10 + ["liver"] * 50
    train = pd.DataFrame(
        {"image": np.arange(150) // 2, "question": np.arange(150) % 30, "answer": answers}
    )
    made = with_mismatched(train, Settings(answers={"mismatched": 1}), 0)
    pd.testing.assert_frame_equal(made[:150], train)
    added = made[150:]
    assert set(added["answer"]) == {"no"} and 65 < len(added) <= 80
    assert set(added["image"]) <= set(train["image"])
    assert added.merge(train, on=["image", "question"]).empty
    assert len(with_mismatched(train[100:], Settings(answers={"mismatched": 1}), 0)) == 50


def test_otas_with_branches_is_otas_and_each_branch_sees_one_modality():
    plain = build(OTAS)[2]
    _, data, model = build(OTAS | CEDO_SWITCHES | {"network": "otas_with_branches"})
    first, second = data.train.batch(ROWS), data.train.batch(ROWS + 16)
    output = model(first.image, first.questions)
    torch.testing.assert_close(output.logits, plain(first.image, first.questions).logits)
    other_image, other_words = (
        model(second.image, first.questions),
        model(first.image, second.questions),
    )
    assert output.question_logits.equal(other_image.question_logits)
    assert not output.question_logits.equal(other_words.question_logits)
    assert output.image_logits.equal(other_words.image_logits)
    assert not output.image_logits.equal(other_image.image_logits)


def test_cedos_transport_loss_reaches_both_the_keys_and_the_words():
    found = []
    for weight in (0, 1):
        asam = {"enabled": True, "heads": 2}
        values = {
            "network": "updn_with_transport",
            "transport": {"enabled": True, "weight": weight},
            "asam": asam,
        }
        settings, data, model = build(CEDO | values | {"gms": False, "train": {"clip": None}})
        Stepper(model, settings, data.vocabulary.counts).backward(data.train.batch(ROWS))
        found.append(gradients(model))
    moved = {name.split(".")[1] for name in found[0] if not found[0][name].allclose(found[1][name])}
    assert moved == {"key_fc", "embedding", "word_map"}
    assert found[0]["network.head.1.answers"].any()


def test_a_transformers_cells_are_its_patch_tokens_in_order(tmp_path):
    from transformers import AutoModel

    features = Features(
        encoder=str(write_transformer(tmp_path)), library="transformers", size=(32, 32), grid=4
    )
    pixels = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    inputs = torch.tensor((pixels / 255 - [0.5, 0.4, 0.3]) / [0.2, 0.3, 0.4]).float()
    tokens = AutoModel.from_pretrained(tmp_path)(inputs.permute(0, 3, 1, 2)).last_hidden_state
    found = TransformerEncoder(features, torch.device("cpu")).encode(pixels)
    assert found == pytest.approx(tokens[:, 1:].detach().numpy(), abs=3e-3)
    with pytest.raises(UserError, match="could not be loaded by transformers"):
        TransformerEncoder(
            features.model_copy(update={"encoder": str(tmp_path / "a/b")}), torch.device("cpu")
        )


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
