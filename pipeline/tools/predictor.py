"""Answering questions about new images with a trained run."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer

from pipeline.config.params import load_params, readable_params
from pipeline.config.registry import NETWORKS
from pipeline.config.settings import PIXELS, Settings
from pipeline.contracts.network import Questions, Shapes
from pipeline.datasets.images import open_image
from pipeline.datasets.user.own import MAX_CHARACTERS
from pipeline.errors import UserError
from pipeline.features.encoder import open_encoder
from pipeline.features.pixels import grey_pixels
from pipeline.features.tokenizer import tokenize
from pipeline.losses.boxes import corners
from pipeline.planning.sweeps import swept_rows
from pipeline.project import Project
from pipeline.runs.weights import ensure_weights
from pipeline.tools.find_run import find_run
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
    for unusable, reason in (
        (settings.prior, "is a control without a network"),
        (settings.made_elsewhere, "is a file of predictions"),
        (settings.blind, "is a control that sees no image"),
        (settings.features.regions, "reads a detector's regions, and not pictures"),
    ):
        if unusable:
            raise UserError(f"That run {reason}; choose another.")


def _named_networks(path: Path) -> set[str]:
    if (params := readable_params(path)) is None:
        return set()
    layers: list[Settings] = [*params.methods.values()]
    layers += [layer for profile in params.profiles.values() for layer in profile.methods.values()]
    for study in params.studies.values():
        rows = swept_rows(study)[0].values()
        layers += [study.settings, *rows, *(x for row in rows for x in row.per_dataset.values())]
    return {layer.network for layer in layers}


class Predictor:
    """A run's held-out weights with its encoders. It needs no dataset.

    A weights file may come from a stranger, so its network is imported only if `trust` names it.
    """

    def __init__(self, weights: Path, device: str = "auto", trust: Collection[str] = ()) -> None:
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
        self.device = use_device(device)
        self.model.to(self.device).eval()
        self.answers, self.tokenizer = notes["answers"], Tokenizer.from_str(notes["tokenizer"])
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
    ) -> "Predictor":
        """`run` is a weights file, a run's id, or `[study:]row[@dataset][#seed]`.

        A planned run whose weights were not kept is trained again for them. The networks
        that the project's params.yaml names are trusted.
        """
        add_folder(Path(root))
        trust = {*trust, *_named_networks(Path(root, "params.yaml"))}
        if str(run).endswith(".safetensors"):
            return cls(Path(run), trust=trust)
        project = Project(profile or load_params(Path(root, "params.yaml")).profile, Path(root))
        try:
            planned, execution = find_run(project, str(run))
        except UserError:
            if (stored := project.store / run / "weights.safetensors").exists():
                return cls(stored, trust=trust)  # a run that has left the plan
            raise
        if planned.members:
            kept = (ensure_weights(project, x, execution) for x in planned.members)
            return Ensemble([cls(x, execution.device, trust) for x in kept])
        _check_usable(planned.settings)
        return cls(ensure_weights(project, planned, execution), execution.device, trust)

    def _encode(self, path: Path, _changed: int) -> tuple[torch.Tensor, tuple[int, int]]:
        """Rounded to float16, as the features that the model was trained and scored on."""
        if self.encoder is None:
            features = grey_pixels(
                path, self.settings.features.size, self.settings.features.window
            )[None].astype(np.float16)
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
        if not path.is_file():
            raise UserError(f"There is no image at {path}.")
        features, size = self._image(path, path.stat().st_mtime_ns)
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
        self.members = members

    def predict(self, image: str | Path, question: str, top: int = 5) -> Prediction:
        said = [x.predict(image, question, len(x.answers)) for x in self.members]
        chances: dict[str, float] = defaultdict(float)
        for answer, chance in (pair for x in said for pair in x.answers):
            chances[answer] += chance / len(said)
        boxes = [x.box for x in said if x.box]
        ranked = sorted(chances.items(), key=lambda x: (-x[1], x[0]))[: max(top, 1)]
        return Prediction(ranked, said[0].size, np.mean(boxes, 0).tolist() if boxes else None, None)
