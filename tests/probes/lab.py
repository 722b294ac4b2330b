"""Measuring the probes, in one tiny project that goes through the real stages."""

import json
from contextlib import chdir
from functools import cached_property, partial

import numpy as np
import pandas as pd
import torch
from PIL import Image
from projects import (
    prepare_project,
    write_encoder,
    write_open_clip,
    write_own_data,
    write_text_encoder,
    write_transformer,
    write_vectors,
)
from torch.optim.optimizer import register_optimizer_step_pre_hook

from pipeline.config.base import flat
from pipeline.config.common import CpSplit, Features, Text
from pipeline.config.execution import Execution
from pipeline.config.own_datasets import OwnDataset, TableFile
from pipeline.config.plan_files import StudyPlan
from pipeline.config.refs import TableRef
from pipeline.config.registry import own_components
from pipeline.config.review import TEXT_METRICS, Corruptions
from pipeline.config.settings import Settings
from pipeline.datasets.catalogue import DATASETS
from pipeline.datasets.prepared import make_table
from pipeline.datasets.readers.regions import read_regions, region_files
from pipeline.datasets.readers.word_vectors import read_file
from pipeline.datasets.table import BOX, part
from pipeline.datasets.user import own
from pipeline.evaluation.added import added_scores
from pipeline.evaluation.metrics import Predicted, score
from pipeline.evaluation.selection import select_epochs
from pipeline.features import pixels
from pipeline.features import tokenizer as text
from pipeline.planning.identity import make_ensemble, shared_components, with_seed
from pipeline.planning.merge import merged
from pipeline.runs.made_elsewhere import read_outcome
from pipeline.runs.store import RunFiles
from pipeline.runs.worker import train_run
from pipeline.store.digests import digest
from pipeline.training.checkpoint import load_tensors
from probes.runs import RUNS, TINY

CPU = torch.device("cpu")
READERS = {
    "slake": ["slake", "slake-dev"],
    "slake_vqla": ["slake-vqla"],
    "vqa_rad": ["vqa-rad-original"],
    "vqa_rad_dev": ["vqa-rad-dev", "vqa-rad-dev-framed"],
    "cedo_splits": ["slake-cp", "slake-cp-dev", "vqa-rad", "vqa-rad-cp"],
    "endovis": ["endovis18", "endovis17"],
    "vqa_ce": ["vqa-ce"],
    "cp": ["slake-cp-built"],
    "folds": ["slake-vqla-cv"],
}
DEFAULTS_OF = {
    "margin": "loss/margin",
    "contrastive": "loss/contrastive",
    "dlr": "loss/contrastive",
    "transport": "loss/transport",
    "debias": "loss/lpf",
    "gms": "update/gms",
    "mho": "rates/mho",
    "asam": "network/otas",
    "pointer": "network/pointer",
    "mevf": "pretraining/mevf",
    "mscd": "network/mscd",
    "bert": "network/visualbert",
    "cp_split": "reader/cp",
}
"""The component that answers for each group of the schema's defaults; the loop has the others."""
BUILT_ON = {"robustness": "network/updn", "ensemble": "loss/pointing"}
QUESTIONS = ["Is the X-ray's contrast high, or low?", "What is it?", "?", "Où est la lésion ?"]


def sample(array, count=24):
    """Evenly spaced values, and the mean size of them all."""
    values = np.asarray(array, dtype=float).flatten()
    return [*values[np.linspace(0, len(values) - 1, count).astype(int)], np.abs(values).mean()]


def columns(table):
    return {name: digest(table[name].to_json(double_precision=5)) for name in table}


class Lab:
    """`probes` maps each probe's name to a call that gives its values."""

    def __init__(self, root, cases=RUNS):
        self.root, self.cases = root, cases
        self.probes = {
            "generator": self.generator,
            **{f"reader/{name}": partial(self.reader, name) for name in READERS},
            "reader/own": self.own_reader,
            "encoder/timm": partial(self.image_encoder, "timm"),
            "encoder/transformers": partial(self.image_encoder, "transformers"),
            "encoder/open_clip": partial(self.image_encoder, "open_clip"),
            "encoder/timm: an inner block": partial(self.image_encoder, "timm", layer=2),
            "encoder/pixels": lambda: {"grey": sample(pixels.grey_pixels(self.picture, (32, 40)))},
            "encoder/regions": self.regions,
            "encoder/text": self.text_encoder,
            "tokenizer": self.tokenizer,
            "encoder/vectors": self.vectors,
            "metrics": self.metrics,
            "free_text": self.free_text,
            "control/file": self.file_of_predictions,
            "pretraining/mevf": self.pretraining,
            **{name: partial(self.training, name) for name in cases},
            "robustness": self.robustness,
            "ensemble": self.ensemble,
            **{
                f"{owner}: defaults": partial(self.defaults, owner)
                for owner in ("loop", *DEFAULTS_OF.values())
            },
        }

    def measure(self, name):
        with chdir(self.root):
            return json.loads(json.dumps(self.probes[name]()))

    def through(self, name):
        """The components that a probe passes through, its own first."""
        owner, found = name.partition(":")[0], []
        if name in self.cases or name in BUILT_ON:
            run = self.runs[BUILT_ON.get(name, name)]
            shared = shared_components(DATASETS[run.dataset], run.settings)
            untouched = ("loop", "tokenizer") if run.settings.prior else ()
            shared = [x for x in shared if x not in untouched]
            found = ["generator", *shared, *own_components(run.settings)]
        elif name.removeprefix("reader/") in READERS or name == "encoder/regions":
            found = ["generator"]
        elif name == "pretraining/mevf":
            found = ["generator", "reader/slake", "encoder/pixels", "network/mevf_san"]
        return list(dict.fromkeys([owner, *found]))

    @cached_property
    def project(self):
        write_encoder(self.root / "timm")
        write_transformer(self.root / "transformers")
        write_text_encoder(self.root / "text-encoder")
        write_vectors(self.root / "vectors.txt", ["what", "the", "X-ray", "nodule", "lesion"], 4)
        tiny = merged(TINY, {"features": {"encoder": "timm"}})
        rows = {name: row | {"datasets": [dataset]} for name, (dataset, row) in self.cases.items()}
        datasets = sorted({dataset for dataset, _ in self.cases.values()})
        profile = {"synthetic": {"frames": 1, "scans": 24}, "datasets": datasets, "seeds": [3]}
        params = {
            "profile": "probes",
            "download": False,
            "execution": {"device": "cpu"},
            "methods": {"tiny": tiny},
            "profiles": {"probes": profile},
            "studies": {"all": {"method": "tiny", "datasets": datasets, "rows": rows}},
        }
        with chdir(self.root):
            return prepare_project(self.root, params)

    @cached_property
    def runs(self):
        return {run.row: run for run in StudyPlan.read(self.project.study_plan("all")).runs}

    @cached_property
    def generated(self):
        return next(self.project.generated.iterdir())

    @cached_property
    def picture(self):
        noise = np.random.default_rng(0).integers(256, size=(21, 17, 3), dtype=np.uint8)
        Image.fromarray(noise.repeat(3, 0).repeat(5, 1)).save(path := self.root / "picture.png")
        return path

    def generator(self):
        files = sorted(path for path in self.generated.rglob("*") if path.is_file())
        pictures = [path for path in files if path.suffix in (".jpg", ".png")]
        labels = [path.read_text("utf-8") for path in files if path.suffix in (".json", ".txt")]
        return {
            "files": digest([path.relative_to(self.generated).as_posix() for path in files]),
            "labels": digest(labels),
            "pictures": sample([np.asarray(Image.open(path)).std() for path in pictures]),
        }

    def table(self, dataset):
        folders = {path.name: str(path) for path in self.generated.iterdir()}
        fold = 1 if DATASETS[dataset].folds else None
        return make_table(TableRef(key="", dataset=dataset, cp_split=CpSplit(), fold=fold), folders)

    def reader(self, name):
        return flat({dataset: columns(self.table(dataset)) for dataset in READERS[name]})

    def own_reader(self):
        if not (self.root / "scans").exists():
            write_own_data(self.root)
        return columns(own.read(OwnDataset(table="boxes.csv", images="scans", split_by="patient")))

    def image_encoder(self, library, **more):
        from pipeline.features.encoder import open_encoder

        folder = self.project.root / library
        if library == "open_clip":
            write_open_clip(folder)
        features = Features(encoder=str(folder), library=library, size=(32, 48), grid=2, **more)
        encoder = open_encoder(features, CPU)
        return {
            "pixels": sample(encoder.pixels(self.picture)),
            "features": sample(next(encoder.encode_files([self.picture]))),
        }

    def regions(self):
        found = dict(read_regions(region_files(self.generated / "vqa-ce"), ["1", "100"]))
        return {"features": sample([found[0], found[1]])}

    def text_encoder(self):
        from pipeline.features.text_encoder import TextEncoder

        encoder = TextEncoder(str(self.project.root / "text-encoder"), 12, CPU)
        return {"states": sample(encoder.encode([*QUESTIONS, "left_top"])[..., 0], 60)}

    def vectors(self):
        found = read_file(self.project.root / "vectors.txt", {"x-ray"})
        return {"words": " ".join(found), "values": sample([*found.values()])}

    def tokenizer(self):
        def tokens(**settings):
            tokenizer = text.train_tokenizer(QUESTIONS[:2], Text(pieces=40, **settings), ["la"])
            return str(text.tokenize(tokenizer, QUESTIONS, 6).tolist())

        return {kind: tokens(tokenizer=kind) for kind in ("words", "wordpiece")} | {
            "vectors": tokens(vectors="glove")
        }

    def metrics(self):
        random = np.random.default_rng(0)
        answers = random.choice(["yes", "no", "two", "2", "the lung"], (12, 60)).astype(object)
        boxes = np.sort(random.random((2, 60, 2, 2)), 2).reshape(2, 60, 4)
        truth = pd.DataFrame(boxes[0], columns=BOX).assign(
            answer=answers[0], answer_type=random.choice(["open", "closed"], 60)
        )
        voted = truth.assign(votes=["\t".join(votes) for votes in answers[2:].T])
        predicted = Predicted(answers[1], boxes[1])
        history = {
            f"{split}/{metric}": random.integers(3, size=9).tolist()
            for split in ("validation", "test")
            for metric in ("accuracy", "iou", "iou_published")
        }
        scores = {"plain": score(truth, predicted), "votes": score(voted, predicted)}
        return flat(scores | {"selected": select_epochs(history)})

    def free_text(self):
        truth = pd.DataFrame({"answer": ["no", "left lung", "2"], "answer_type": "open"})
        said = np.array(["it shows no mass.", "the lung, left lung lobe", "two."], object)
        return added_scores(truth, Predicted(said), TEXT_METRICS)

    def file_of_predictions(self):
        table, path = self.table("slake"), self.root / "said.csv"
        test = part(table, "test")[::-2]
        test[["id"]].assign(prediction=test["answer"].str.upper()).to_csv(path, index=False)
        run = self.runs["network/updn"].model_copy(
            update={"predictions": TableFile(table=path.name)}
        )
        outcome = read_outcome(run, table, self.root)
        return outcome.metrics("last", run.dataset) | outcome.facts

    def pretraining(self):
        key = self.runs["network/mevf_san"].data[0].pretraining.key
        return load_tensors(self.project.pretrained_weights(key))[1]["losses"]

    def training(self, name):
        run, steps = self.runs[name], []

        def note(optimizer, *_):
            groups = optimizer.param_groups
            found = [x.grad for group in groups for x in group["params"] if x.grad is not None]
            rates = sum(group["lr"] * len(group["params"]) for group in groups)
            steps.append((torch.nn.utils.get_total_norm(found).item(), np.log(rates)))

        with register_optimizer_step_pre_hook(note):
            record = train_run(self.project, run, Execution(device="cpu"))
        predicted = record.result("last", run.dataset).predicted()
        return {
            **{key: x for key, x in record.history.items() if key.startswith("train/")},
            "gradient norms": [norm for norm, _ in steps],
            "log rates": [rate for _, rate in steps],
            "answers": predicted.answers[:30].tolist(),
            "boxes": [] if predicted.boxes is None else sample(predicted.boxes, 8),
        }

    def ensemble(self):
        run, execution = self.runs[BUILT_ON["ensemble"]], Execution(device="cpu")
        members = [with_seed(run, x).model_copy(update={"keep_weights": True}) for x in (0, 1)]
        for member in members:
            train_run(self.project, member, execution).write(
                RunFiles.of(self.project, member).record
            )
        ensemble = make_ensemble("both", Settings(ensemble=2), 0, members)
        result = train_run(self.project, ensemble, execution).result("validation", run.dataset)
        predicted = result.predicted()
        return {"answers": predicted.answers[:30].tolist(), "boxes": sample(predicted.boxes, 8)}

    def robustness(self):
        from pipeline.features.corruptions import corrupted
        from pipeline.features.encoder import resized
        from pipeline.measurement.robustness.corrupted_images import GridImages, _job
        from pipeline.measurement.robustness.trial import score_run, with_other_images

        run, sweep = (
            self.runs["network/updn"],
            Corruptions(corruptions=["contrast"], severities=[5]),
        )
        test, execution = part(self.table("slake"), "test"), Execution(device="cpu")
        wanted = GridImages(run.data[0].grid, tuple(sorted(set(test["image"]))), "")
        for name in ("contrast", "blank"):
            _job([wanted], self.generated / "slake", name, sweep, self.project.corrupted, "cpu")
        record = train_run(self.project, run.model_copy(update={"keep_weights": True}), execution)
        swept = score_run(self.project, run, record, wanted, sweep, execution)
        picture = resized(self.picture, (32, 32))
        return {
            "accuracy": [swept.at(name, "accuracy") for name in swept.scores],
            "shuffled": digest(with_other_images(test)["image"].tolist()),
            **{
                name: [corrupted(picture, "picture", name, 3).std()]
                for name in ("gaussian_noise", "defocus_blur", "fog", "pixelate")
            },
        }

    def defaults(self, owner):
        return {
            key: json.dumps(value)
            for key, value in flat(Settings().model_dump(mode="json")).items()
            if DEFAULTS_OF.get(key.partition(".")[0], "loop") == owner
        }
