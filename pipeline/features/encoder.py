"""A frozen, pretrained encoder that turns images into grids of features."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from pipeline.config.fields import Window
from pipeline.config.settings import Features
from pipeline.datasets.images import open_image
from pipeline.errors import UserError


def resized(path: Path, size: tuple[int, int], window: Window | None = None) -> np.ndarray:
    """The image stretched to (height, width), so that boxes scaled to 0..1 still fit."""
    return np.asarray(open_image(path, window).resize(size[::-1], Image.Resampling.BILINEAR))


def pooled(maps: Tensor, grid: int) -> np.ndarray:
    """(batch, channels, height, width) to (batch, cells, channels) float16, row by row."""
    return F.adaptive_avg_pool2d(maps, grid).flatten(2).transpose(1, 2).half().cpu().numpy()


class ImageEncoder:
    """`settings.encoder` is a convolutional timm model on Hugging Face, or a folder with one."""

    def __init__(self, settings: Features, device: torch.device) -> None:
        self.settings, self.device = settings, device
        # Small batches keep a CPU's activations in its cache.
        self.batch_size = 128 if device.type == "cuda" else 8
        try:
            model, *statistics = self.load()
        except Exception as error:  # the hub, its HTTP client and the libraries share no base class
            raise UserError(
                f"the encoder '{settings.encoder}' could not be loaded by {settings.library} "
                f"({type(error).__name__}). Connect to huggingface.co, or set features.encoder to "
                "a folder with a copy of it; features.library must be the one that it was saved by"
            ) from error
        self.model = model.eval().to(device, memory_format=torch.channels_last)
        self.mean, self.std = (
            255 * torch.tensor(values, device=device).view(3, 1, 1) for values in statistics
        )

    def load(self) -> tuple[Any, Sequence[float], Sequence[float]]:
        """The model, and the mean and standard deviation of the pixels that it was trained on."""
        import timm

        place = "local-dir" if Path(self.settings.encoder).is_dir() else "hf-hub"
        model = timm.create_model(f"{place}:{self.settings.encoder}", pretrained=True)
        return model, model.pretrained_cfg["mean"], model.pretrained_cfg["std"]

    def forward(self, images: Tensor) -> Tensor:
        """Standardised images to (batch, channels, height, width)."""
        maps = self.model.forward_features(images)
        if maps.ndim != 4 or maps.shape[1] != self.model.num_features:
            raise UserError(
                f"the timm model '{self.settings.encoder}' is not convolutional; for a vision "
                "transformer, name its Transformers release and set features.library: transformers"
            )
        return maps

    def pixels(self, path: Path) -> np.ndarray:
        return resized(path, self.settings.size, self.settings.window)

    @torch.inference_mode()
    def maps(self, pixels: np.ndarray) -> Tensor:
        """The features of (batch, height, width, 3) bytes, before they are pooled to a grid."""
        images = torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2)
        return self.forward((images - self.mean) / self.std)

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        return pooled(self.maps(pixels), self.settings.grid)

    def encode_files(self, paths: Sequence[Path]) -> Iterator[np.ndarray]:
        with ThreadPoolExecutor() as pool:
            for start in range(0, len(paths), self.batch_size):
                batch = paths[start : start + self.batch_size]
                yield self.encode(np.stack(list(pool.map(self.pixels, batch))))
