"""Whether the user's model folders still hold what a run of the first release was trained with.

That release named a run by a folder's path. But its record has a hash of the weights.
"""

import hashlib
from collections.abc import Callable
from functools import cache

import torch
from torch import nn

from pipeline.config.common import Features
from pipeline.config.plan_files import Run
from pipeline.config.registry import network_of
from pipeline.features.encoder import open_encoder
from pipeline.runs.record import Record
from pipeline.store.digests import digest, sha256
from pipeline.store.model_files import model_folder

_CPU = torch.device("cpu")


def _weights_hash(models: list[nn.Module]) -> str:
    joined = hashlib.sha256()
    for model in models:
        for tensor in model.state_dict().values():
            joined.update(tensor.contiguous().numpy().tobytes())
    return joined.hexdigest()[:12]


def _repeatable_hash(load: Callable[[], list[nn.Module]]) -> str | None:
    """None if a part that the files lack, such as an unused pooler, is drawn at random."""
    first, second = _weights_hash(load()), _weights_hash(load())
    return first if first == second else None


class ModelFolders:
    """It loads each encoder for its first run only."""

    def __init__(self) -> None:
        self.image_hash, self.text_hash = cache(self._image_hash), cache(self._text_hash)

    @staticmethod
    def _image_hash(features: Features) -> str | None:
        return _repeatable_hash(lambda: open_encoder(features, _CPU).models)

    @staticmethod
    def _text_hash(name: str) -> str | None:
        from pipeline.features.text_encoder import TextEncoder

        return _repeatable_hash(lambda: [TextEncoder(name, 1, _CPU).model])

    def have_changed(self, run: Run, record: Record) -> bool:
        """False too where the record cannot tell."""
        data, hashes = run.data[0], []
        if data.grid and data.grid.features.models:
            hashes.append(self.image_hash(data.grid.features))
        if data.text:
            hashes.append(self.text_hash(data.text.encoder))
        if data.vectors:
            hashes.append(data.vectors.content)
        hashes *= len(record.data)
        for trunk in network_of(run.settings).settings.of(run.settings).pretrained_models():
            hashes.append(sha256(model_folder(trunk) / "model.safetensors"))
        recorded = record.hashes.get("pretrained weights")
        return recorded is not None and None not in hashes and digest(hashes) != recorded
