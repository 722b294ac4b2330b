"""Each network's size and cost. They are counted once and cached, so that plans need no PyTorch.

The package ships the cache for the shipped params.yaml; `make sizes` writes it.
"""

import math
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from pipeline.config.base import flat
from pipeline.config.common import PIXELS, Features
from pipeline.config.registry import naming_components, users_classes
from pipeline.config.settings import Settings
from pipeline.errors import UserError
from pipeline.planning.data_refs import revisions_of
from pipeline.planning.fingerprint import source_hashes
from pipeline.store.digests import digest
from pipeline.store.documents import Document

SHIPPED = Path(__file__).with_name("sizes.json")
MOST_PARAMETERS = 100e9
MOST_SAMPLES = 64  # a larger batch is counted at this size, and scaled
GRID_CHANNELS, REGION_CHANNELS, REGIONS = 512, 2048, 36
STATE_BYTES = 16  # for each parameter: the weight, the kept one, and Adam's two moments
PROCESS_BYTES = 2**30
TUNED_WEIGHT_BYTES, TUNED_PIXEL_BYTES = 64e6, 160  # for each fine-tuned block, as of DINOv2-small
BLOCKS = 12  # of a usual encoder
_SHAPELESS = ("train.", "cp_split.", "features.encoder", "features.library", "features.augment.")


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


@dataclass
class Sizes:
    """`counted` has what the shipped cache lacks, and `used` all that was asked for."""

    counted: dict[str, Size]
    shipped: dict[str, Size]
    used: dict[str, Size]

    @classmethod
    def load(cls, path: Path | None = None) -> "Sizes":
        counted, shipped = (path and SizeCache.find(path)) or SizeCache(), SizeCache.find(SHIPPED)
        return cls(counted.sizes, shipped.sizes if shipped else {}, {})

    def save(self, path: Path) -> None:
        if self.counted:
            SizeCache(sizes=self.counted).write(path)

    def of(self, settings: Settings, answers: int, synthetic: bool) -> Size:
        features = settings.features
        channels = GRID_CHANNELS * len(features.towers)
        if features.regions and not synthetic:
            channels = REGION_CHANNELS
        shape = {x: y for x, y in flat(settings.changed()).items() if not x.startswith(_SHAPELESS)}
        code: list[object] = [revisions_of(naming_components(settings))]
        code += [source_hashes(name, kind) for name, kind in users_classes(settings).items()]
        key = digest([shape, samples_of(settings), answers, channels, code])
        if key not in self.shipped and key not in self.counted:
            from pipeline.planning.counting import count_size

            try:
                self.counted[key] = count_size(settings, samples_of(settings), answers, channels)
            except (RuntimeError, OverflowError) as error:  # no tensor can be that large
                raise UserError(f"its network cannot be built: {error}") from None
        size = self.used[key] = self.shipped.get(key) or self.counted[key]
        if size.parameters > MOST_PARAMETERS:
            limit = f"{MOST_PARAMETERS:.0e}"
            raise UserError(f"its {size.parameters:.1e} parameters are past the limit of {limit}")
        return size


def memory_bytes(settings: Settings, size: Size) -> int:
    """A run's peak on a CPU: its training state and gradients, a checkpoint's copy, and a batch."""
    batch_size = min(settings.train.batch_size, 10**4)
    activations = 4 * size.forward.values * batch_size / samples_of(settings)
    pixels = batch_size / settings.train.together * math.prod(settings.features.size)
    tuned = tuned_blocks(settings.features) * (TUNED_WEIGHT_BYTES + pixels * TUNED_PIXEL_BYTES)
    return round(PROCESS_BYTES + (2 * STATE_BYTES + 4) * size.parameters + activations + tuned)
