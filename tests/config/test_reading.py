"""Changing a key that a run declares changes its result, and changing another does not."""

import pytest
from probes.lab import Lab
from probes.runs import ALTERED, RUNS, TINY, TUNED
from safetensors.torch import save_file

from pipeline.config.base import flat
from pipeline.config.reading import KEYS, read_keys
from pipeline.config.registry import NETWORKS
from pipeline.config.settings import Settings
from pipeline.datasets.catalogue import DATASETS
from pipeline.planning.conflicts import conflicts
from pipeline.planning.merge import merged

OTHER = {
    "positions": ("learned", "shared"),
    "features.encoder": ("./other-timm",),
    "features.size": ((32, 32), (40, 40)),
    "features.grid": (4,),
    "features.layer": (3,),
    "features.finetune": (1,),
    "features.augment.copies": (1,),
    "train.average": (0.9,),
    "text.tokenizer": ("words", "wordpiece"),
    "text.pieces": (30,),
    "text.length": (4,),
    "text.encoder": (None, "text-encoder"),
    "text.vectors": (None, "vectors.txt"),
    "answers.loss": ("cross_entropy", "binary"),
    "answers.least_rows": (5, 1),
    "answers.smoothing": (0.0, 0.1),
    "answers.mismatched": (0.0, 1.0),
    "cp_split.commonest": (0.5,),
    "cp_split.rounding": ("down",),
    "cp_split.seed": (1,),
    "cp_split.second": (0.5,),
    "cp_split.rest": (0.5,),
    "train.schedule": ("constant", "one_cycle"),
    "train.optimizer": ("adam", "adamax"),
    "train.weight_decay": (1.0,),
    "train.clip": (0.001,),
    "transport.solver": ("relaxed", "ipot"),
    "transport.direction": ("both", "image_to_question"),
    "transport.position": ("after", "before"),
    "transport.rounds": (1,),
    "trunk.weights": ("vit",),
    "bert.initial_scale": (0.5,),
    "pointer.hidden_cells": (0.5,),
    "debias.method": ("rubi", "lpf"),
    "margin.entropy_limit": (0.0,),
    "contrastive.form": ("released", "paper"),
    "gms.others": ("joint", "all"),
    "prior": ("commonest", "rarer"),
}
"""The first value that differs is taken. Any other number is doubled, and a switch flipped."""
CHOOSE_CODE = {"network", "losses", "update", "features.library", "features.regions"}
CHOOSE_CODE |= {"ensemble"}
CHOOSE_CODE |= {"made_elsewhere", "features.window"}  # these need other files, and have own tests
CASES = {
    "loop": ("slake-cp-built", {}),
    "loop: with votes": RUNS["loss/soft_answer"],
    "loop: fine-tuned": ("slake", merged(TUNED, ALTERED)),
    **{name: case for name, case in RUNS.items() if not name.startswith(("loop", "encoder"))},
}


def changed(settings, key):
    now = flat(settings.model_dump())[key]
    if key in OTHER:
        value = next(x for x in OTHER[key] if x != now)
    else:
        value = not now if isinstance(now, bool) else 2 * now
    for part in reversed(key.split(".")):
        value = {part: value}
    return value


def spelled(*layers):
    """`gms: true` as `gms: {enabled: true}`, so that layers merge."""
    found = {}
    for layer in layers:
        found = merged(
            found, Settings.model_validate(layer).model_dump(mode="json", exclude_unset=True)
        )
    return found


def _works(*layers):
    return not any(conflicts(Settings.model_validate(spelled(*layers))))


def variants():
    """Each key once, and once more for each network that reads it; and all unread keys at once."""
    read, unread, seen = {}, {}, set()
    for name, (dataset, row) in CASES.items():
        settings = Settings.model_validate(spelled(TINY, row))
        keys = read_keys(settings, DATASETS[dataset].built)
        changes = {key: changed(settings, key) for key in set(KEYS) - CHOOSE_CODE}
        possible = {key: x for key, x in changes.items() if _works(TINY, row, x)}
        declared = NETWORKS[settings.network].reads
        declared = set(declared(settings) if callable(declared) else declared)
        for key in (key for key in keys if key in possible):
            owner = settings.network if declared & {key, key.partition(".")[0]} else ""
            if (owner, key) not in seen and (key != "answers.soft" or dataset == "vqa-ce"):
                seen.add((owner, key))
                read[name, key] = dataset, spelled(row, possible[key])
        for key in sorted(possible.keys() - keys):  # as many as can be changed together
            if _works(TINY, row, possible[key]):
                row = spelled(row, possible[key])
        unread[name] = dataset, row
    return read, unread


@pytest.fixture(scope="module")
def rows():
    return variants()


@pytest.fixture(scope="module")
def lab(tmp_path_factory, rows):
    from projects import write_encoder
    from timm.models.vision_transformer import VisionTransformer

    root = tmp_path_factory.mktemp("reading")
    write_encoder(root / "other-timm", seed=1)
    (root / "vit").mkdir()
    vit = VisionTransformer(img_size=16, embed_dim=16, depth=1, num_heads=2)
    save_file(vit.state_dict(), root / "vit/model.safetensors")
    cases = CASES | {f"{name} | {key}": case for (name, key), case in rows[0].items()}
    return Lab(root, cases | {f"{name} | unread": case for name, case in rows[1].items()})


@pytest.fixture(scope="module")
def before(lab):
    return {name: lab.measure(name) for name in CASES}


def test_every_key_is_read_by_something(rows):
    assert {key for _, key in rows[0]} == set(KEYS) - CHOOSE_CODE


def test_changing_a_declared_key_changes_the_probe(lab, before, rows):
    assert [
        (name, key) for name, key in rows[0] if lab.measure(f"{name} | {key}") == before[name]
    ] == []


def test_changing_all_other_keys_changes_nothing(lab, before):
    assert [name for name in CASES if lab.measure(f"{name} | unread") != before[name]] == []
