"""Changing a key that a run declares changes its result, and changing another does not."""

from functools import cache
from unittest.mock import patch

import pytest
from probes.lab import Lab
from probes.runs import ALTERED, RUNS, TINY, TUNED
from safetensors.torch import save_file

from pipeline.config.base import flat
from pipeline.config.layers import merged
from pipeline.config.registry import NETWORKS
from pipeline.config.settings import Settings
from pipeline.config.used_settings import KEYS, read_keys
from pipeline.datasets.catalogue import DATASETS
from pipeline.planning.checks import conflicts
from pipeline.planning.estimates import Size, Sizes

pytestmark = pytest.mark.slow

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
    "gms.solver": ("exact", "iterative"),
    "gms.projected": ("question", "released"),
    "gms.order": ("fixed", "shuffled"),
    "gms.total": ("sum", "mean"),
    "gms.blank_length": (3,),
    "asam.logits": ("shared", "per_answer"),
    "text.padding": ("skipped", "left"),
    "text.without_vector": ("random", "zero"),
    "answers.classes": ("train", "train_and_test"),
    "prior": ("commonest", "rarer"),
}
"""The first value that differs is taken. Any other number is doubled, and a switch flipped."""
CHOOSE_CODE = {"network", "losses", "update", "features.library", "features.regions"}
# These need other files, and have tests of their own.
CHOOSE_CODE |= {"ensemble", "made_elsewhere", "features.window", "features.levels"}
CHOOSE_CODE |= {key for key in KEYS if key.startswith(("model", "endpoint", "generate."))}
ANY_SIZE = Size(parameters=1, flops=0, values=0)  # counting them all takes long
CASES = {
    "loop": ("slake-cp-built", {}),
    "loop: with votes": RUNS["loss/soft_answer"],
    "loop: with vectors": RUNS["encoder/vectors: in UpDn"],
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


def _declarer(settings, key):
    """The network's settings class that declares the key, if it is one of those."""
    group, kind = key.partition(".")[0], NETWORKS[settings.network].settings
    if key not in kind.keys_read(kind.of(settings)):
        return None
    return next(x for x in kind.__mro__ if group in vars(x).get("__annotations__", ()))


def variants():
    """Each key once for each class that declares it, and each network with its unread keys."""
    read, unread, seen = {}, {}, set()
    for name, (dataset, row) in CASES.items():
        settings = Settings.model_validate(spelled(TINY, row))
        keys = read_keys(settings, DATASETS[dataset].built)
        for key in (x for x in keys if x not in CHOOSE_CODE):
            case, change = (_declarer(settings, key), key), changed(settings, key)
            no_votes = key == "answers.soft" and dataset != "vqa-ce"
            no_boxes = key == "boxes" and not DATASETS[dataset].boxes
            if case not in seen and not (no_votes or no_boxes) and _works(TINY, row, change):
                seen.add(case)
                read[name, key] = dataset, spelled(row, change)
        if (
            kind := (settings.network, settings.prior, bool(settings.features.regions))
        ) not in seen:
            seen.add(kind)
            unread[name] = [key for key in KEYS if key not in {*keys, *CHOOSE_CODE}]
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
    (root / "vit/config.json").write_text('{"num_attention_heads": 2}')
    cases = {name: CASES[name] for name in (*(name for name, _ in rows[0]), *rows[1])}
    cases |= {f"{name} | {key}": case for (name, key), case in rows[0].items()}
    # A variant may turn off what its row goes on to set, and `plan` would refuse that.
    with (
        patch("pipeline.planning.rows.require_read"),
        patch.object(Sizes, "of", lambda *_: ANY_SIZE),
    ):
        made = Lab(root, cases)
        assert made.runs
    return made


@pytest.fixture(scope="module")
def before(lab):
    return cache(lab.measure)


def test_every_key_is_read_by_something(rows):
    assert {key for _, key in rows[0]} == set(KEYS) - CHOOSE_CODE


def test_changing_a_declared_key_changes_the_probe(lab, before, rows):
    idle = [(name, x) for name, x in rows[0] if lab.measure(f"{name} | {x}") == before(name)]
    assert not idle, str(idle)


def test_changing_all_other_keys_changes_nothing(lab, before, rows, monkeypatch):
    """`plan` puts those at their defaults, so here they are changed in the planned run."""
    differing = []
    for name, keys in rows[1].items():
        run, expected = lab.runs[name], before(name)
        values = run.settings.changed()
        for key in keys:  # as many as can be changed together
            chooses_data = key.startswith(("features.", "text.vectors", "prior"))
            if not chooses_data and _works(values, change := changed(run.settings, key)):
                values = spelled(values, change)
        assert len(flat(values)) > len(flat(run.settings.changed())) + 20
        altered = run.model_copy(update={"settings": Settings.model_validate(values)})
        monkeypatch.setitem(lab.runs, name, altered)
        if lab.measure(name) != expected:
            differing.append(name)
    assert not differing, str(differing)
