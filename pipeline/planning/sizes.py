"""Each network's size and cost. They are counted once and cached, so that plans need no PyTorch.

The package ships the cache for the shipped params.yaml; `make sizes` writes it.
"""

import math
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field

from pipeline.config.base import flat
from pipeline.config.common import PIXELS, Features
from pipeline.config.registry import naming_components, users_classes
from pipeline.config.settings import Settings
from pipeline.planning.data_refs import revisions_of
from pipeline.planning.fingerprint import source_hashes
from pipeline.store.digests import digest
from pipeline.store.documents import Document

SHIPPED = Path(__file__).with_name("sizes.json")
MOST_SAMPLES = 64  # a larger batch is counted at this size, and scaled
GRID_CHANNELS, REGION_CHANNELS, REGIONS = 512, 2048, 36
STATE_BYTES = 16  # for each parameter: the weight, the kept one, and Adam's two moments
ACTIVATION_BYTES = 2  # for each value of a forward pass, since about half are kept, in float32
PROCESS_BYTES = 2**30
TUNED_WEIGHT_BYTES, TUNED_PIXEL_BYTES = 64e6, 160  # for each fine-tuned block, as of DINOv2-small
BLOCKS = 12  # of a usual encoder
_SHAPELESS = (
    *("train.", "cp_split.", "features.", "blind", "trunk.weights"),
    *("text.encoder", "text.vectors", "text.pieces", "answers.least_rows", "answers.classes"),
)


class Work(BaseModel):
    """Of one batch: its matrix products' arithmetic, the values written, and the operations."""

    flops: int
    values: int
    operations: int


class Size(BaseModel):
    parameters: int
    step: Work
    forward: Work


class SizeCache(Document):
    sizes: dict[str, Size] = Field(default_factory=dict)


def samples_of(settings: Settings) -> int:
    return min(settings.train.batch_size, MOST_SAMPLES)


def tuned_blocks(features: Features) -> int:
    return BLOCKS if features.finetune == "all" else features.finetune


def image_values(features: Features, synthetic: bool) -> int:
    """Of one image, as they are stored. A fine-tuned encoder's input has about the picture's."""
    if features.regions:
        return REGIONS * (GRID_CHANNELS if synthetic else REGION_CHANNELS)
    if features.encoder == PIXELS or features.finetune:
        return math.prod(features.size) * (3 if features.finetune else 1)
    return GRID_CHANNELS * features.grid**2 * len(features.towers)


def _bears_on_size(key: str, value: object) -> bool:
    """A real number is a rate or a weight, unless it is called a size or is the user's own."""
    if key.startswith(_SHAPELESS):
        return False
    return not isinstance(value, float) or key.endswith("size") or key.startswith("options.")


def _key(settings: Settings, answers: int, channels: int) -> str:
    """Runs that differ only in how they are trained share a count."""
    features = settings.features
    shape = {key: x for key, x in flat(settings.changed()).items() if _bears_on_size(key, x)}
    image = features.size if features.encoder == PIXELS else (features.grid, channels)
    code: list[object] = [revisions_of(naming_components(settings))]
    code += [source_hashes(name, kind) for name, kind in users_classes(settings).items()]
    return digest([shape, image, bool(settings.text.encoder), samples_of(settings), answers, code])


_counted_here: dict[str, Size] = {}  # by this process, for any project


@dataclass
class Sizes:
    """`shipped` comes with the package, and `counted` is what a project needed beyond that."""

    shipped: dict[str, Size] = field(default_factory=dict)
    counted: dict[str, Size] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Sizes":
        return cls(SizeCache.read(SHIPPED).sizes, (SizeCache.find(path) or SizeCache()).sizes)

    def save(self, path: Path) -> None:
        if self.counted:
            SizeCache(sizes=dict(sorted(self.counted.items()))).write(path)

    def of(self, settings: Settings, answers: int, synthetic: bool) -> Size:
        channels = GRID_CHANNELS * len(settings.features.towers)
        if settings.features.regions and not synthetic:
            channels = REGION_CHANNELS
        key = _key(settings, answers, channels)
        size = self.shipped.get(key) or self.counted.get(key)
        if size is None:
            if key not in _counted_here:
                from pipeline.planning.counting import count_size

                _counted_here[key] = count_size(settings, answers, channels)
            size = self.counted[key] = _counted_here[key]
        return size


def memory_bytes(settings: Settings, size: Size) -> int:
    """A run's peak on a CPU: its training state and gradients, a checkpoint's copy, and a batch."""
    batch_size = min(settings.train.batch_size, 10**4)
    activations = ACTIVATION_BYTES * size.forward.values * batch_size / samples_of(settings)
    pixels = batch_size / settings.train.together * math.prod(settings.features.size)
    tuned = tuned_blocks(settings.features) * (TUNED_WEIGHT_BYTES + pixels * TUNED_PIXEL_BYTES)
    return round(PROCESS_BYTES + (2 * STATE_BYTES + 4) * size.parameters + activations + tuned)
