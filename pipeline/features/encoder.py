"""Pretrained image encoders from timm, Transformers or open_clip, which give grids of features."""

import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.config.common import Features
from pipeline.config.refs import GridRef
from pipeline.console import progress_bar
from pipeline.datasets.images import open_image
from pipeline.errors import UserError
from pipeline.features.arrays import row_writer
from pipeline.features.pixels import Alteration, copy_name
from pipeline.features.pretrained import load_pretrained, load_problem, require_no_missing_weights
from pipeline.store.model_files import model_folder
from pipeline.store.project import Project

_LISTS = (nn.Sequential, nn.ModuleList)
_NO_TEXT = {"context_length": 1, "vocab_size": 1, "width": 1, "heads": 1, "layers": 1}


def resized(path: Path, features: Features) -> np.ndarray:
    """Return the image stretched to `features.size`, so that boxes scaled to 0..1 still fit."""
    image = open_image(path, features.window, features.levels)
    return np.asarray(image.resize(features.size[::-1], Image.Resampling.BILINEAR))


class Encoder:
    """Turns pictures into the float16 arrays that are stored for `settings`."""

    def __init__(self, settings: Features, device: torch.device) -> None:
        self.settings, self.device = settings, device
        # Small batches keep a CPU's activations in its cache.
        self.batch_size = 128 if device.type == "cuda" else 8

    @property
    def models(self) -> list[nn.Module]:
        raise NotImplementedError

    def grids(self, pixels: np.ndarray, grid_sizes: Sequence[int]) -> list[np.ndarray]:
        """Encode (batch, height, width, 3) bytes as (batch, cells, channels), at each size."""
        raise NotImplementedError

    def pixels(self, path: Path) -> np.ndarray:
        return resized(path, self.settings)

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        return self.grids(pixels, [self.settings.grid])[0]

    def read_files(self, paths: Sequence[Path]) -> Iterator[np.ndarray]:
        with ThreadPoolExecutor() as pool:
            for start in range(0, len(paths), self.batch_size):
                yield np.stack(list(pool.map(self.pixels, paths[start : start + self.batch_size])))

    def encode_files(self, paths: Sequence[Path]) -> Iterator[np.ndarray]:
        return map(self.encode, self.read_files(paths))


class ImageEncoder(Encoder):
    """A timm model, from Hugging Face or a folder. Subclasses load other libraries' models.

    Attributes:
        blocks: The model's blocks, up to `settings.layer`.
    """

    def __init__(self, settings: Features, device: torch.device) -> None:
        super().__init__(settings, device)
        try:
            model, *statistics = self.load()
        except UserError:
            raise
        except Exception as error:  # the libraries' errors share no base class
            raise UserError(load_problem(settings, error)) from error
        self.model = model.eval().requires_grad_(False)
        self.mean, self.std = (255 * torch.tensor(values).view(3, 1, 1) for values in statistics)
        for layer in filter(_needs_channels_first, self.model.modules()):
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
        self.to(device)
        self.blocks = [*_find_blocks(self.model)]
        for key in ("layer", "finetune"):
            asked = getattr(settings, key)
            if isinstance(asked, int) and asked > len(self.blocks):
                raise UserError(
                    f"features.{key} is {asked}, and '{settings.encoder}' has only "
                    f"{len(self.blocks)} blocks"
                )
            self.blocks = self.blocks[: settings.layer]

    def to(self, device: torch.device) -> None:
        self.device = device
        self.mean, self.std = self.mean.to(device), self.std.to(device)
        self.model.to(device)
        for layer in (x for x in self.model.modules() if isinstance(x, nn.Conv2d)):
            if not _needs_channels_first(layer):
                layer.to(memory_format=torch.channels_last)

    @property
    def models(self) -> list[nn.Module]:
        return [self.model]

    @property
    def folder(self) -> Path:
        return model_folder(str(self.settings.encoder))

    def load(self) -> tuple[Any, Sequence[float], Sequence[float]]:
        """Return the model, and the mean and standard deviation of its training pixels."""
        import timm

        create = partial(timm.create_model, f"local-dir:{self.folder}", pretrained=True)
        model = create()
        if model.num_classes != model.pretrained_cfg["num_classes"]:  # timm then allows any keys
            require_no_missing_weights(str(self.settings.encoder), _random_tensors(model, create()))
        statistics = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
        return _timm_at_size(model, self.settings.size), *statistics

    def run(self, images: Tensor) -> Tensor:
        """Return the model's last features: a map, or tokens that end with the patches."""
        return self.model.forward_features(images)

    @cached_property
    def _patches(self) -> Sequence[int]:
        first = next(x for x in self.model.modules() if isinstance(x, nn.Conv2d))
        return first(self.mean.new_zeros(1, 3, *self.settings.size)).shape[2:]

    def _as_maps(self, features: Tensor) -> Tensor:
        if features.ndim == 4:
            channels_last = getattr(self.model, "output_fmt", None) == "NHWC"
            return features.permute(0, 3, 1, 2) if channels_last else features
        height, width = self._patches
        while height * width > features.shape[1]:  # a hierarchical model has merged its patches
            height, width = (height + 1) // 2, (width + 1) // 2
        return features[:, -height * width :].mT.unflatten(2, (height, width))

    def forward(self, images: Tensor) -> Tensor:
        """Map standardised images to (batch, channels, height, width)."""
        run = partial(self.run, images)
        return self._as_maps(_output_of(self.blocks[-1], run) if self.settings.layer else run())

    def standardised(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2) - self.mean) / self.std

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise
        except (AssertionError, RuntimeError, TypeError, ValueError) as error:
            raise UserError(
                f"'{self.settings.encoder}' is no image encoder, or features.size does not suit "
                f"it: {error}"
            ) from None

    @torch.inference_mode()
    def maps(self, pixels: np.ndarray) -> Tensor:
        """Return the feature maps of (batch, height, width, 3) bytes, before pooling."""
        with self._explaining_errors():
            return self.forward(self.standardised(torch.from_numpy(pixels).to(self.device)))

    @torch.no_grad()
    def below(self, pixels: np.ndarray) -> Tensor:
        """Return the first fine-tuned block's input or, if all is fine-tuned, the pixels."""
        images = torch.from_numpy(pixels).to(self.device).float()
        if (count := self.settings.finetune) == "all":
            return images
        with self._explaining_errors():
            return _input_of(self.blocks[-count], partial(self.run, self.standardised(images)))

    def grids(self, pixels: np.ndarray, grid_sizes: Sequence[int]) -> list[np.ndarray]:
        """Return the pooled grids or, if the encoder is fine-tuned, `below` as a matrix."""
        if self.settings.finetune:
            grids = [self.below(pixels).flatten(2).half().cpu().numpy()] * len(grid_sizes)
        else:
            maps = self.maps(pixels)
            grids = [_pooled(maps, size) for size in grid_sizes]
        if not all(np.isfinite(x).all() for x in grids):
            raise UserError(f"'{self.settings.name}' gives values past float16; try another layer")
        return grids


class TransformerEncoder(ImageEncoder):
    """An image tower from the Transformers library, such as DINOv2, CLIP or SigLIP."""

    def load(self) -> tuple[Any, Sequence[float], Sequence[float]]:
        name = str(self.settings.encoder)
        inputs = json.loads((self.folder / "preprocessor_config.json").read_bytes())
        model = load_pretrained(name, tower="vision_model").float()
        if not inputs.get("do_normalize", True):
            return model, (0, 0, 0), (1, 1, 1)
        return model, inputs["image_mean"], inputs["image_std"]

    def run(self, images: Tensor) -> Tensor:
        config = self.model.config
        options: dict[str, Any] = {}
        if "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters:
            native = getattr(config, "image_size", None)
            options["interpolate_pos_encoding"] = self.settings.size != (native, native)
        if config.model_type == "vit_mae":  # it would hide and shuffle its patches
            config.mask_ratio = 0.0
            height, width = self._patches
            order = torch.arange(height * width, device=images.device)
            options["noise"] = order.expand(len(images), -1)
        return self.model(pixel_values=images, **options).last_hidden_state


class OpenClipEncoder(ImageEncoder):
    """The image tower of an open_clip model, such as BiomedCLIP."""

    def _tower(self, sizes: dict[str, Any]) -> Any:
        """Load the image tower alone, since BiomedCLIP's text tower needs a second repository."""
        import open_clip

        vision = sizes["vision_cfg"] | {"timm_model_pretrained": False}
        clip = open_clip.CLIP(sizes["embed_dim"], vision, _NO_TEXT, sizes.get("quick_gelu", False))
        weights = open_clip.factory.load_state_dict(
            _clip_checkpoint(self.folder), weights_only=True
        )
        visual = {name: tensor for name, tensor in weights.items() if name.startswith("visual.")}
        loading = clip.load_state_dict(visual, strict=False)
        missing = [name for name in loading.missing_keys if name.startswith("visual.")]
        require_no_missing_weights(str(self.settings.encoder), missing)
        if loading.unexpected_keys:
            raise ValueError(f"its settings have no place for {loading.unexpected_keys[0]}")
        return clip.visual

    def load(self) -> tuple[Any, Sequence[float], Sequence[float]]:
        from open_clip import OPENAI_DATASET_MEAN, OPENAI_DATASET_STD

        config = json.loads((self.folder / "open_clip_config.json").read_bytes())
        tower = self._tower(config["model_cfg"])
        size = self.settings.size
        if hasattr(tower, "trunk"):
            tower = _timm_at_size(tower.trunk, size)
        elif hasattr(tower, "attnpool"):  # its ResNet, whose map is wanted unpooled
            tower.attnpool = nn.Identity()
        elif tuple(tower.image_size) != size:
            _resample_positions(tower, size)
        inputs = config.get("preprocess_cfg") or {}
        return tower, inputs.get("mean", OPENAI_DATASET_MEAN), inputs.get("std", OPENAI_DATASET_STD)

    def run(self, images: Tensor) -> Tensor:
        if hasattr(self.model, "forward_features"):
            return super().run(images)
        if hasattr(self.model, "attnpool"):
            return self.model(images)
        outputs = self.model.forward_intermediates(
            images, 1, normalize_intermediates=True, intermediates_only=True, output_fmt="NLC"
        )
        return outputs["image_intermediates"][0]


class JoinedEncoder(Encoder):
    """Concatenates several encoders' channels in each cell."""

    def __init__(self, settings: Features, device: torch.device) -> None:
        super().__init__(settings, device)
        self.towers = [open_encoder(tower, device) for tower in settings.towers]

    @property
    def models(self) -> list[nn.Module]:
        return [model for tower in self.towers for model in tower.models]

    def grids(self, pixels: np.ndarray, grid_sizes: Sequence[int]) -> list[np.ndarray]:
        by_tower = (tower.grids(pixels, grid_sizes) for tower in self.towers)
        return [np.concatenate(parts, 2) for parts in zip(*by_tower, strict=True)]


def open_encoder(settings: Features, device: torch.device) -> Encoder:
    if not isinstance(settings.encoder, str):
        return JoinedEncoder(settings, device)
    by_library = {
        "timm": ImageEncoder,
        "transformers": TransformerEncoder,
        "open_clip": OpenClipEncoder,
    }
    return by_library[settings.library](settings, device)


def write_grids(
    encoder: Encoder, source: Path, images: Sequence[str], project: Project, grids: list[GridRef]
) -> None:
    """Encode the images once, and store each of `grids`, which differ only in their size."""
    copies = range(encoder.settings.augment.copies + 1)
    names = [copy_name(image, copy) for copy in copies for image in images]
    grid_sizes = [grid.features.grid for grid in grids]
    with ExitStack() as files, progress_bar() as bar:
        writers = [
            files.enter_context(row_writer(grid.folder(project), grid.key, names, grid.made_from))
            for grid in grids
        ]
        task = bar.add_task(source.name, total=len(names))
        for start, batch in _image_batches(encoder, source, images):
            for write, cells in zip(writers, encoder.grids(batch, grid_sizes), strict=True):
                for row, features in enumerate(cells, start):
                    write(row, features)
            bar.advance(task, len(batch))


def _image_batches(
    encoder: Encoder, source: Path, images: Sequence[str]
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield batches, each with its first row. The images' rows precede those of their copies."""
    start, features = 0, encoder.settings
    for batch in encoder.read_files([source / name for name in images]):
        yield start, batch
        for copy in range(1, features.augment.copies + 1):
            changes = (Alteration.of(x, copy, features) for x in images[start : start + len(batch)])
            altered = [x.picture(pixels) for x, pixels in zip(changes, batch, strict=True)]
            yield copy * len(images) + start, np.stack(altered)
        start += len(batch)


def _pooled(maps: Tensor, grid: int) -> np.ndarray:
    """Pool (batch, channels, height, width) to (batch, cells, channels) float16, row by row."""
    return F.adaptive_avg_pool2d(maps, grid).flatten(2).transpose(1, 2).half().cpu().numpy()


# Loading a model


def _timm_at_size(model: Any, size: tuple[int, int]) -> Any:
    """Resample a transformer's position embeddings, unless it was trained at `size`."""
    native = getattr(getattr(model, "patch_embed", None), "img_size", None)
    if hasattr(model, "set_input_size") and native and tuple(native) != size:
        model.set_input_size(img_size=size)
    return model


def _resample_positions(tower: Any, size: tuple[int, int]) -> None:
    from timm.layers import resample_abs_pos_embed

    grid = [side // patch for side, patch in zip(size, tower.patch_size, strict=True)]
    positions = resample_abs_pos_embed(tower.positional_embedding[None], grid, tower.grid_size)
    tower.positional_embedding = nn.Parameter(positions[0].detach())
    tower.grid_size = tuple(grid)


def _clip_checkpoint(folder: Path) -> Path:
    for pattern in ("open_clip*.safetensors", "open_clip*.bin", "*.safetensors", "*.bin", "*.pth"):
        if files := sorted(folder.glob(pattern)):
            return files[0]
    raise FileNotFoundError(f"{folder} has no weights")


def _random_tensors(model: Any, twin: Any) -> list[str]:
    """Return the tensors that differ between two loads of a checkpoint, outside the classifier."""
    classifier = model.pretrained_cfg.get("classifier") or ()
    unused = classifier if isinstance(classifier, str) else tuple(classifier)
    others = twin.state_dict()
    return [
        name
        for name, tensor in model.state_dict().items()
        if not (name.startswith(unused) or torch.equal(tensor, others[name]))
    ]


def _needs_channels_first(layer: nn.Module) -> bool:
    """Return whether the layer's backward pass may corrupt memory if its channels come last.

    PyTorch does that on AVX2 CPUs. It was seen with 4 channels and not with 8, which fill a
    register; AVX-512's hold 16.
    """
    return (
        isinstance(layer, nn.Conv2d)
        and layer.kernel_size == (1, 1)
        and layer.stride != (1, 1)
        and layer.in_channels < 16
    )


# Cutting a model at a block


def _find_blocks(module: nn.Module) -> Iterator[nn.Module]:
    """Yield the outermost listed modules that are neither single layers nor stages of blocks."""
    for child in module.children():
        listed = isinstance(module, _LISTS) and not isinstance(child, _LISTS)
        if listed and "Stage" not in type(child).__name__ and len([*child.parameters()]) > 2:
            yield child
        else:
            yield from _find_blocks(child)


class _Reached(Exception):
    pass


def _run_until_hook(
    register: Callable[..., Any], pick: Callable[..., Any], run: Callable[[], Any]
) -> Any:
    captured = []

    def stop(_: nn.Module, *arguments: Any) -> None:
        captured.append(pick(*arguments))
        raise _Reached

    with register(stop, with_kwargs=True), suppress(_Reached):
        run()
    return captured[0][0] if isinstance(captured[0], tuple) else captured[0]


def _input_of(block: nn.Module, run: Callable[[], Any]) -> Tensor:
    """Return the input that `block` gets within `run`. Nothing after that is computed."""
    return _run_until_hook(block.register_forward_pre_hook, lambda args, _: args[0], run)


def _output_of(block: nn.Module, run: Callable[[], Any]) -> Tensor:
    """Return the output of `block` within `run`. Nothing after that is computed."""
    return _run_until_hook(block.register_forward_hook, lambda *arguments: arguments[-1], run)
