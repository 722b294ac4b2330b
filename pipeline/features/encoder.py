"""A frozen, pretrained convolutional encoder that turns images into grids of features."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch.nn import functional as F

from pipeline.config.settings import Features
from pipeline.datasets.images import open_image
from pipeline.errors import UserError


class ImageEncoder:
    """`settings.encoder` is a timm model on Hugging Face, or a local folder with one."""

    def __init__(self, settings: Features, device: torch.device) -> None:
        self.settings, self.device = settings, device
        # Small batches keep a CPU's activations in its cache.
        self.batch_size = 128 if device.type == "cuda" else 8
        place = "local-dir" if Path(settings.encoder).is_dir() else "hf-hub"
        try:
            model = timm.create_model(f"{place}:{settings.encoder}", pretrained=True)
        except Exception as error:  # the hub, its HTTP client and timm share no base class
            raise UserError(
                f"the encoder '{settings.encoder}' could not be loaded ({type(error).__name__}). "
                "Connect to huggingface.co, or set features.encoder to a folder with a copy of it"
            ) from error
        self.model = model.eval().to(device, memory_format=torch.channels_last)
        self.mean, self.std = (
            255 * torch.tensor(model.pretrained_cfg[key], device=device).view(3, 1, 1)
            for key in ("mean", "std")
        )

    def pixels(self, path: Path) -> np.ndarray:
        """The image stretched to the input size, so that boxes scaled to 0..1 still fit."""
        height, width = self.settings.size
        return np.asarray(open_image(path).resize((width, height), Image.Resampling.BILINEAR))

    @torch.inference_mode()
    def encode(self, pixels: np.ndarray) -> np.ndarray:
        """(batch, height, width, 3) bytes to (batch, cells, channels) float16, row by row."""
        images = torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2)
        maps = self.model.forward_features((images - self.mean) / self.std)
        grid = F.adaptive_avg_pool2d(maps, self.settings.grid)
        return grid.flatten(2).transpose(1, 2).half().cpu().numpy()

    def encode_files(self, paths: Sequence[Path]) -> Iterator[np.ndarray]:
        with ThreadPoolExecutor() as pool:
            for start in range(0, len(paths), self.batch_size):
                batch = paths[start : start + self.batch_size]
                yield self.encode(np.stack(list(pool.map(self.pixels, batch))))
