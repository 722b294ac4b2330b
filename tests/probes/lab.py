"""Measuring the probes, in one tiny project that goes through the real stages."""

import json
from contextlib import chdir
from functools import cached_property, partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from PIL import Image
from projects import (
    prepare_project,
    write_dicom,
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
from pipeline.config.layers import merged
from pipeline.config.params import Execution
from pipeline.config.plan_files import StudyPlan
from pipeline.config.refs import TableRef
from pipeline.config.registry import naming_components
from pipeline.config.settings import Settings
from pipeline.config.studies import TEXT_METRICS, Corruptions, Row
from pipeline.config.user_datasets import TableFile, UserDataset
from pipeline.datasets.catalogue import DATASETS
from pipeline.datasets.images import common_levels, image_facts, open_image
from pipeline.datasets.prepared import make_table
from pipeline.datasets.readers.regions import read_regions, region_files
from pipeline.datasets.readers.word_vectors import read_file
from pipeline.datasets.table import BOX, part
from pipeline.datasets.user import own
from pipeline.features import pixels
from pipeline.features import tokenizer as text
from pipeline.planning.naming import with_seed
from pipeline.runs.ensembles import EnsemblePlanner
from pipeline.runs.files import RunFiles
from pipeline.runs.generating import prompts_for
from pipeline.runs.weights import trained_model
from pipeline.runs.worker import read_outcome, train_run
from pipeline.scoring.intervals import clustered_score, mean_effect
from pipeline.scoring.metrics import Predicted, score
from pipeline.scoring.scores import added_score
from pipeline.scoring.selection import held_out, select_epochs
from pipeline.store.digests import digest
from pipeline.training.checkpoint import load_tensors
from pipeline.workflow.inspecting import sample_maps
from pipeline.workflow.measuring import count_details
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
    "search": ["slake", "vqa-rad", "endovis18"],
}
DEFAULTS_OF = {
    "generate": "generative",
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
BUILT_ON = {
    "loop: the held-out epoch": "loop: one cycle",
    "measurement": "network/updn_with_transport",
    "robustness": "network/updn",
    "ensemble": "loss/pointing",
}
"""The run that each of these probes starts from."""
EXECUTION = Execution(device="cpu", bfloat16=False)
M2CAI_TOOLS = ("Grasper", "Hook", "SpecimenBag")
QUESTIONS = ["Is the X-ray's contrast high, or low?", "What is it?", "?", "Où est la lésion ?"]


def sample(array, count=24):
    """Evenly spaced values, and the mean size of them all."""
    values = np.asarray(array, dtype=float).flatten()
    return [*values[np.linspace(0, len(values) - 1, count).astype(int)], np.abs(values).mean()]


def write_m2cai_annotations(folder):
    """Three frames of each video, with three random tools each."""
    random = np.random.default_rng(0)
    (folder / "Annotations").mkdir(parents=True, exist_ok=True)
    for video, frame in np.ndindex(10, 3):
        tools = ""
        for name in random.choice(M2CAI_TOOLS, 3):
            x, y = random.integers([520, 280]).tolist()
            corners = {"xmin": x, "ymin": y, "xmax": x + 110, "ymax": y + 70}
            box = "".join(f"<{key}>{value}</{key}>" for key, value in corners.items())
            tools += f"<object><name>{name}</name><bndbox>{box}</bndbox></object>"
        size = "<size><width>596</width><height>334</height></size>"
        path = folder / "Annotations" / f"v{video + 1:02}_{25 * frame:06}.xml"
        path.write_text(f"<annotation>{size}{tools}</annotation>")
    return folder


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
            "reader/m2cai": partial(self.m2cai, "m2cai-vqla", "m2cai-vqla-dev"),
            "reader/folds: of whole videos": partial(self.m2cai, "m2cai-vqla-cv"),
            "encoder/timm": partial(self.image_encoder, "timm"),
            "encoder/transformers": partial(self.image_encoder, "transformers"),
            "encoder/open_clip": partial(self.image_encoder, "open_clip"),
            "encoder/timm: an inner block": partial(self.image_encoder, "timm", layer=2),
            "encoder/pixels": self.grey_pixels,
            "encoder/deep_images": self.deep_images,
            "encoder/regions": self.regions,
            "encoder/text": self.text_encoder,
            "tokenizer": self.tokenizer,
            "encoder/vectors": self.vectors,
            "metrics": self.metrics,
            "metrics: the held-out rule": self.held_out_rule,
            "free_text": partial(
                self.free_text,
                ["no", "left lung", "2"],
                ["it shows no mass.", "the lung, left lung lobe", "two."],
            ),
            "free_text: in Chinese, and letters": partial(
                self.free_text, ["否", "左肺", "b"], ["图中没有肿块。", "位于左肺下叶", "(b) liver"]
            ),
            "predictions": self.partial_predictions,
            "control/file": self.file_of_predictions,
            "pretraining/mevf": self.pretraining,
            **{name: partial(self.training, name) for name in cases},
            "loop: the held-out epoch": self.held_out_epoch,
            "measurement": self.measurement,
            "intervals": self.intervals,
            "generative": self.generative,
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
            revised = [key for key in run.made_from if key.startswith("revision/")]
            shared = [key.removeprefix("revision/") for key in revised]
            found = ["generator", *shared, *naming_components(run.settings)]
        elif name == "reader/folds: of whole videos":
            found = ["reader/m2cai"]
        elif name in ("control/file", "predictions"):
            found = ["generator", "reader/slake", "metrics", "predictions"]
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
            "format": 2,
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
        files = sorted(path for path in self.generated.rglob("[!.]*") if path.is_file())
        pictures = [path for path in files if path.suffix in (".jpg", ".png")]
        labels = [path.read_text("utf-8") for path in files if path.suffix in (".json", ".txt")]
        return {
            "files": digest([path.relative_to(self.generated).as_posix() for path in files]),
            "labels": digest(labels),
            "pictures": sample([np.asarray(Image.open(path)).std() for path in pictures]),
        }

    def table(self, dataset, folders=None, for_search=False):
        folders = folders or {path.name: str(path) for path in self.generated.iterdir()}
        fold = 1 if DATASETS[dataset].folds else None
        return make_table(
            TableRef(key="", dataset=dataset, cp_split=CpSplit(), fold=fold, for_search=for_search),
            folders,
        )

    def reader(self, name):
        return flat(
            {
                dataset: columns(self.table(dataset, for_search=name == "search"))
                for dataset in READERS[name]
            }
        )

    def own_reader(self):
        if not (self.root / "scans").exists():
            write_own_data(self.root)
        return columns(own.read(UserDataset(table="boxes.csv", images="scans", split_by="patient")))

    def m2cai(self, *datasets):
        folders = {"m2cai16": str(write_m2cai_annotations(self.root / "m2cai16"))}
        return flat({dataset: columns(self.table(dataset, folders)) for dataset in datasets})

    def grey_pixels(self):
        return {"grey": sample(pixels.grey_pixels(self.picture, Features(size=(32, 40))))}

    def deep_images(self):
        values = np.random.default_rng(0).integers(2000, size=(6, 8), dtype=np.uint16)
        paths = [self.root / "dim.png", self.root / "bright.png"]
        for path, factor in zip(paths, (1, 4), strict=True):
            Image.fromarray(values * factor).save(path)
        levels = common_levels([image_facts(path).span for path in paths])
        window = {"RescaleSlope": 1, "RescaleIntercept": -1000, "WindowCenter": 40}
        scan = write_dicom(self.root / "scan.dcm", values, WindowWidth=900, **window)
        return {
            "levels": levels,
            "dim": sample(open_image(paths[0], levels=levels)),
            "dicom": sample(open_image(scan)),
        }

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

    def held_out_rule(self):
        history = {"validation/accuracy": [1, 2, 0], "test/accuracy": [2, 1, 0]}
        without = {"test/accuracy": history["test/accuracy"]}
        return {
            "with validation": held_out(select_epochs(history)),
            "without": held_out(select_epochs(without)),
        }

    def free_text(self, answers, said):
        truth = pd.DataFrame({"answer": answers, "answer_type": "open"})
        predicted = Predicted(np.array(said, object))
        return {name: added_score(code, truth, predicted) for name, code in TEXT_METRICS.items()}

    def outcome_of(self, predictions):
        predictions.to_csv(path := self.root / "said.csv", index=False)
        run = self.runs["network/updn"].model_copy(
            update={"predictions": TableFile(table=path.name)}
        )
        return read_outcome(self.project, run, self.table("slake"))

    def file_of_predictions(self):
        test = part(self.table("slake"), "test")[::-2]
        outcome = self.outcome_of(test[["id"]].assign(prediction=test["answer"].str.upper()))
        return outcome.metrics("last", "slake") | outcome.facts

    def partial_predictions(self):
        """Its rows are out of order, and each gives the answer of the row before."""
        test = part(self.table("slake"), "test")[::-3]
        outcome = self.outcome_of(test[["id"]].assign(prediction=np.roll(test["answer"], 1)))
        return {"answers": digest(outcome.held_out_result("slake").predicted().answers.tolist())}

    def pretraining(self):
        ref = self.runs["network/mevf_san"].data[0].pretraining
        return load_tensors(ref.path(self.project))[1]["losses"]

    def with_weights(self, run):
        """Train the run, and keep its record and its weights."""
        run = run.model_copy(update={"keep_weights": True})
        record = train_run(self.project, run, EXECUTION)
        record.write(RunFiles.of(self.project, run).record)
        return run, record

    def training(self, name):
        run, steps = self.runs[name], []

        def note(optimizer, *_):
            groups = optimizer.param_groups
            found = [x.grad for group in groups for x in group["params"] if x.grad is not None]
            rates = sum(group["lr"] * len(group["params"]) for group in groups)
            steps.append((torch.nn.utils.get_total_norm(found).item(), np.log(rates)))

        with register_optimizer_step_pre_hook(note):
            record = train_run(self.project, run, EXECUTION)
        predicted = record.result("last", run.dataset).predicted()
        return {
            **{key: x for key, x in record.history.items() if key.startswith("train/")},
            "gradient norms": [norm for norm, _ in steps],
            "log rates": [rate for _, rate in steps],
            "answers": predicted.answers[:30].tolist(),
            "boxes": [] if predicted.boxes is None else sample(predicted.boxes, 8),
        }

    def held_out_epoch(self):
        """The validation scores are given, so that no CPU's rounding can move their peak."""
        scores = [{"accuracy": x} for x in (10.0, 30.0, 20.0, 30.0, 25.0)]
        with patch("pipeline.training.loop.score", side_effect=scores):
            run, record = self.with_weights(self.runs[BUILT_ON["loop: the held-out epoch"]])
        weights, _ = load_tensors(RunFiles.of(self.project, run).weights)
        predicted = record.held_out_result(run.dataset).predicted()
        return {
            "epoch": record.selected["validation"],
            "probabilities": sample(predicted.probabilities, 8),
            "kept weights": sample(weights["network.head.2.bias"], 8),
        }

    def measurement(self):
        run, record = self.with_weights(self.runs[BUILT_ON["measurement"]])
        details = count_details(record, self.table("slake"))
        maps = sample_maps(run, *trained_model(self.project, run, CPU))
        return {
            "labels": digest(details.labels),
            "questions by rarity": [total for _, total in details.by_rarity.values()],
            "questions by type": [total for _, total in details.by_type.values()],
            "rows": [x.row for x in maps],
            "attention": maps[0].attention,
            "words": " ".join(maps[0].words),
        }

    def generative(self):
        test = pd.DataFrame({"question": ["Is it?", "Which?"], "choices": ["", "liver\tlung"]})
        run = SimpleNamespace(settings=Settings(model="any"))
        boxed = test.assign(x1=0, y1=0, x2=1, y2=1)
        return {"prompts": " | ".join(prompts_for(test, run) + prompts_for(boxed, run))}

    def intervals(self):
        random = np.random.default_rng(0)
        answers = random.choice(["yes", "no", "liver"], (2, 60)).astype(object)
        truth = pd.DataFrame({"image": np.sqrt(np.arange(60)).astype(int), "answer": answers[0]})
        scores = {
            x: clustered_score(truth, Predicted(answers[1]), x) for x in ("accuracy", "f1_macro")
        }
        return {
            name: [*x.by_image, *x.shares, *mean_effect([x]).interval] for name, x in scores.items()
        }

    def ensemble(self):
        run = self.runs[BUILT_ON["ensemble"]]
        both = run.settings.model_copy(update={"ensemble": 2})
        planner = EnsemblePlanner(
            {"both": Row()},
            run.dataset,
            folds=0,
            settings_of=lambda _: both,
            make_run=lambda _, __, seed: self.with_weights(with_seed(run, seed))[0],
        )
        ensemble = planner.run("both", both, 0)
        result = train_run(self.project, ensemble, EXECUTION).result("validation", run.dataset)
        predicted = result.predicted()
        return {"answers": predicted.answers[:30].tolist(), "boxes": sample(predicted.boxes, 8)}

    def robustness(self):
        from pipeline.features.corruptions import corrupted
        from pipeline.features.encoder import resized
        from pipeline.workflow.corrupted_images import GridImages, _job
        from pipeline.workflow.robustness import score_run, with_other_images

        run, _ = self.with_weights(self.runs[BUILT_ON["robustness"]])
        trial = Corruptions(corruptions=["contrast"], severities=[5])
        test = part(self.table("slake"), "test")
        wanted = GridImages(run.data[0].grid, tuple(sorted(set(test["image"]))))
        self.project.corrupted.mkdir(parents=True, exist_ok=True)
        for name in ("contrast", "blank"):
            _job([wanted], self.generated / "slake", name, trial, self.project.corrupted, EXECUTION)
        plan = SimpleNamespace(corruptions=trial, execution=EXECUTION)
        scores = score_run(self.project, plan, run)
        picture = resized(self.picture, Features(size=(32, 32)))
        return {
            "accuracy": [scores.at(name, "accuracy") for name in scores.scores],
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
