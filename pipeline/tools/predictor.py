"""Answering questions about new images with a trained run."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from safetensors import SafetensorError
from tokenizers import Tokenizer

from pipeline.config.common import PIXELS
from pipeline.config.layers import sweep_rows
from pipeline.config.loading import readable_params
from pipeline.config.params import Execution
from pipeline.config.plan_files import Run
from pipeline.config.registry import NETWORKS
from pipeline.config.settings import Settings
from pipeline.console import say
from pipeline.contracts.network import Questions, Shapes
from pipeline.datasets.images import open_image, write_png
from pipeline.datasets.table import fold
from pipeline.datasets.user.own import MAX_CHARACTERS
from pipeline.errors import UserError
from pipeline.features.encoder import open_encoder
from pipeline.features.pixels import grey_pixels
from pipeline.features.tokenizer import tokenize
from pipeline.losses.boxes import corners
from pipeline.runs.files import RunFiles
from pipeline.store.digests import UNKNOWN, sha256
from pipeline.store.model_files import has_digest
from pipeline.store.project import Project
from pipeline.tools.finding import NamedRun, find_run, with_inputs
from pipeline.training.checkpoint import load_tensors
from pipeline.training.machine import use_device
from pipeline.training.model import Model
from pipeline.user_code import add_folder


@dataclass(frozen=True)
class Prediction:
    """One question's answer.

    Attributes:
        answers: The likeliest ones with their probabilities, the best first.
        size: The upright image's width and height.
        box: x1, y1, x2, y2 in pixels, from a model that localises.
        attention: A weight for each cell of the grid, row by row, from a model that has one map.
    """

    answers: list[tuple[str, float]]
    size: tuple[int, int]
    box: list[float] | None
    attention: list[list[float]] | None

    @property
    def answer(self) -> str:
        return self.answers[0][0]


def _check_usable(settings: Settings) -> None:
    reasons = {
        "is a control without a network": settings.prior,
        "is a generative model, which has its own interface": settings.model,
        "is a file of predictions": settings.made_elsewhere,
        "is a control that sees no image": settings.blind,
        "reads a detector's regions, and not pictures": settings.features.regions,
    }
    for reason, holds in reasons.items():
        if holds:
            raise UserError(f"That run {reason}; choose another.")


def _named_networks(path: Path) -> set[str]:
    if (params := readable_params(path)) is None:
        return set()
    layers: list[Settings] = [*params.methods.values()]
    layers += [layer for profile in params.profiles.values() for layer in profile.methods.values()]
    for study in params.studies.values():
        rows = sweep_rows(study)[0].values()
        layers += [study.settings, *rows, *(x for row in rows for x in row.per_dataset.values())]
    return {layer.network for layer in layers}


def _kept_weights(named: NamedRun, run: Run) -> Path | None:
    files = RunFiles.of(named.project, run)
    record = files.finished_record()
    return files.weights_of(record) if record else None


def _train_for_weights(named: NamedRun) -> NamedRun:
    from pipeline.runs.worker import bring_to_record

    named = with_inputs(named)
    for run in named.run.networks:
        if _kept_weights(named, run) is None:
            say(f"{run.label} has no weights here, so it is trained for them.")
            kept = run.model_copy(update={"keep_weights": True})
            if bring_to_record(named.project, kept, named.study.execution).state == "diverged":
                raise UserError(f"{run.label} diverged, so it has no weights.")
    return named


def weights_files(named: NamedRun, train: bool) -> list[Path]:
    """Those of the run, or of an ensemble's members. With `train`, missing ones are trained for."""
    if not all(run.settings.trained for run in named.run.networks):
        raise UserError(f"{named.selector} is not trained here, so it has no weights.")
    if train and not all(_kept_weights(named, run) for run in named.run.networks):
        named = _train_for_weights(named)
    paths = []
    for run in named.run.networks:
        if (path := _kept_weights(named, run)) is None:
            raise UserError(
                f"The weights of {run.label} are not here. `dvc pull` may fetch them, and "
                "`Predictor.load(..., train=True)` trains the run for them."
            )
        paths.append(path)
    return paths


def _require_same_encoders(weights: Path, settings: Settings, trained_with: dict[str, str]) -> None:
    names = {f"model/image {n}": name for n, name in enumerate(settings.features.models, 1)}
    if settings.text.encoder:
        names["model/text"] = settings.text.encoder
    for key, name in names.items():
        content = trained_with.get(key, UNKNOWN)
        if content != UNKNOWN and not has_digest(name, content):
            raise UserError(f"'{name}' has changed since {weights} was trained on its features.")


class Predictor:
    """A run's held-out weights with its encoders. It needs no dataset.

    A weights file may come from a stranger, so its network is imported only if `trust` names it.
    """

    def __init__(
        self, weights: str | Path, device: str = "auto", trust: Collection[str] = ()
    ) -> None:
        if not (weights := Path(weights)).is_file():
            raise UserError(f"{weights} does not exist.")
        try:
            tensors, notes = load_tensors(weights)
            self.settings = settings = Settings.model_validate(notes["settings"])
            _check_usable(settings)
            if settings.network not in NETWORKS and settings.network not in trust:
                raise UserError(
                    f"{weights} needs the network '{settings.network}', which params.yaml does not "
                    "name. If you trust that code, name it with --trust."
                )
            self.model = Model(settings, Shapes(**notes["shapes"]))
            self.model.load_state_dict(tensors)
        except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError):
            raise UserError(
                f"{weights} is damaged, or not the weights of a network as it is now."
            ) from None
        _require_same_encoders(weights, settings, notes["models"])
        self.device, self._cuts_questions = (
            use_device(Execution(device=device)),
            notes["cuts_questions"],
        )
        self.model.to(self.device).eval()
        self.answers = list(map(fold, notes["answers"]))
        self.tokenizer = Tokenizer.from_str(notes["tokenizer"])
        self._has_told_of_cut = False
        self.encoder = self.text_encoder = None
        if settings.features.encoder != PIXELS:
            self.encoder = open_encoder(settings.features, self.device)
        if settings.text.encoder:
            from pipeline.features.text_encoder import TextEncoder

            self.text_encoder = TextEncoder(
                settings.text.encoder, settings.text.length, self.device
            )
        self._image = lru_cache(256)(self._encode)

    @classmethod
    def load(
        cls,
        run: str | Path,
        profile: str | None = None,
        root: str | Path = ".",
        trust: Collection[str] = (),
        train: bool = False,
    ) -> "Predictor":
        """`run` is a weights file, a run's id, or `[study:]row[@dataset][#seed]`.

        The networks that the project's params.yaml names are trusted. With `train`, a planned
        run whose weights are not here is trained for them.
        """
        add_folder(Path(root))
        trust = {*trust, *_named_networks(Path(root, "params.yaml"))}
        if str(run).endswith(".safetensors"):
            return cls(Path(run), trust=trust)
        try:
            named = find_run(Path(root), profile, str(run))
        except UserError:
            if (stored := Project("", Path(root)).store / run / "weights.safetensors").exists():
                return cls(stored, trust=trust)  # a run that has left the plan
            raise
        if named.run.kind != "ensemble":
            _check_usable(named.run.settings)
        device = named.study.execution.device
        predictors = [cls(path, device, trust) for path in weights_files(named, train)]
        return Ensemble(predictors) if named.run.kind == "ensemble" else predictors[0]

    def open_image(self, path: Path) -> Image.Image:
        """As the model sees it."""
        return open_image(path, self.settings.features.window, self.settings.features.levels)

    def too_long(self, question: str) -> str | None:
        """A model that saw its training questions whole must see this one whole too."""
        if self.text_encoder:
            tokens = self.text_encoder.count_tokens(question)
        else:
            tokens = len(self.tokenizer.encode(question).ids)
        length = self.settings.text.length
        if tokens <= length:
            return None
        if not self._cuts_questions:
            return f"the question has {tokens} tokens, and this model reads only {length}"
        if not self._has_told_of_cut:
            say(f"This model reads only a question's first {length} tokens, as it did in training.")
            self._has_told_of_cut = True
        return None

    def _encode(self, path: Path, _content: str) -> tuple[torch.Tensor, tuple[int, int]]:
        """Rounded to float16, as the features that the model was trained and scored on."""
        if self.encoder is None:
            features = grey_pixels(path, self.settings.features)[None].astype(np.float16)
        else:
            features = self.encoder.encode(np.stack([self.encoder.pixels(path)]))
        cells = self.model.cells(torch.from_numpy(features).to(self.device).float())
        return cells, open_image(path).size

    def _question(self, text: str) -> Questions:
        states = None
        if self.text_encoder is None:
            tokens = tokenize(self.tokenizer, [text], self.settings.text.length)
            tokens = tokens[:, tokens[0] > 0]
        else:
            padded = self.text_encoder.encode([text])[0].astype(np.float16)
            states = torch.tensor(padded[padded.any(1)], device=self.device).float()
            tokens = np.ones((1, len(states)), dtype=np.int64)
        parts = (tokens, tokens > 0, np.arange(tokens.size), np.zeros(1, dtype=np.int64))
        first, mask, words, rows = (torch.tensor(x, device=self.device) for x in parts)
        return Questions(first, mask, words, rows, states)

    @torch.no_grad()
    def predict(self, image: str | Path, question: str, top: int = 5) -> Prediction:
        path, question = Path(image), " ".join(unicodedata.normalize("NFC", question).split())
        if not 0 < len(question) <= MAX_CHARACTERS:
            raise UserError(f"A question must have 1 to {MAX_CHARACTERS:,} characters.")
        if problem := self.too_long(question):
            raise UserError(f"Shorten it: {problem}.")
        if not path.is_file():
            raise UserError(f"There is no image at {path}.")
        features, size = self._image(path, sha256(path))
        output = self.model(features, self._question(question))
        chances, order = self.model.probabilities(output)[0].sort(descending=True, stable=True)
        names = [self.answers[index] for index in order[: max(top, 1)].tolist()]
        box = attention = None
        if output.box is not None:
            box = (corners(output.box)[0].clamp(0, 1).cpu().double().numpy() * (size * 2)).tolist()
        if output.attention is not None and self.encoder is not None:
            attention = output.attention[0].view(self.settings.features.grid, -1).tolist()
        return Prediction(list(zip(names, chances.tolist(), strict=False)), size, box, attention)


class Ensemble(Predictor):
    """The mean of its members' probabilities and boxes. It has no attention map."""

    def __init__(self, members: list[Predictor]) -> None:
        self.members, self.settings = members, members[0].settings

    def too_long(self, question: str) -> str | None:
        return next(filter(None, (member.too_long(question) for member in self.members)), None)

    def predict(self, image: str | Path, question: str, top: int = 5) -> Prediction:
        said = [x.predict(image, question, len(x.answers)) for x in self.members]
        chances: dict[str, float] = defaultdict(float)
        for answer, chance in (pair for x in said for pair in x.answers):
            chances[answer] += chance / len(said)
        boxes = [x.box for x in said if x.box]
        ranked = sorted(chances.items(), key=lambda x: (-x[1], x[0]))[: max(top, 1)]
        return Prediction(ranked, said[0].size, np.mean(boxes, 0).tolist() if boxes else None, None)


ORANGE = (255, 140, 0)


def write_picture(picture: Image.Image, prediction: Prediction, path: Path) -> None:
    """The box if there is one, and otherwise the attention as a wash of colour."""
    if prediction.box:
        ImageDraw.Draw(picture).rectangle(
            prediction.box, outline=ORANGE, width=max(2, max(picture.size) // 150)
        )
    elif prediction.attention:
        weights = np.array(prediction.attention)
        cover = Image.fromarray(np.rint(150 * weights / weights.max()).astype(np.uint8))
        picture.paste(ORANGE, mask=cover.resize(picture.size, Image.Resampling.BILINEAR))
    else:
        raise UserError("This network has neither a box nor attention over the image to draw.")
    write_png(picture, path)
