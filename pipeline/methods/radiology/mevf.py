"""MEVF (Nguyen et al. 2019): two small networks on the grey image give SAN or BAN one token."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.contracts.term import Targets, Term
from pipeline.errors import UserError
from pipeline.methods.radiology.attention_baselines import Ban, San
from pipeline.methods.radiology.spec import MevfOptions, MevfPretraining, MevfSettings

MAML_SCALE = 84 / 128  # its input's size, relative to the auto-encoder's
CPU_ACTIVATIONS = 2**21  # numbers in a layer's output for each thread, so that they stay in cache


class MamlBranch(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for inputs in (1, channels, channels, channels):
            convolution = nn.Conv2d(inputs, channels, 3, stride=2, padding=1)
            self.layers.extend([convolution, nn.ReLU(), nn.BatchNorm2d(channels)])

    def forward(self, pixels: Tensor) -> Tensor:
        """Map (batch, height, width) to (batch, channels)."""
        size = [max(33, round(MAML_SCALE * side)) for side in pixels.shape[1:]]  # ends at 3 × 3
        return self.layers(F.interpolate(pixels[:, None], size, mode="bilinear")).mean((2, 3))


class AutoEncoder(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels
        half, quarter = channels // 2, channels // 4
        relu = nn.ReLU(inplace=True)

        def same(inputs: int, outputs: int) -> nn.Module:
            return nn.Conv2d(inputs, outputs, 3, padding=1)

        def double(inputs: int, outputs: int) -> nn.Module:
            return nn.ConvTranspose2d(inputs, outputs, 3, stride=2, padding=1, output_padding=1)

        self.encoder = nn.Sequential(
            *(same(1, channels), nn.MaxPool2d(2), relu),
            *(same(channels, half), nn.MaxPool2d(2), relu),
            *(same(half, quarter), relu),
        )
        self.decoder = nn.Sequential(
            *(double(quarter, half), relu, same(half, half), relu),
            *(double(half, channels), relu, same(channels, 1), nn.Sigmoid()),
        )

    def _in_parts(self, layers: nn.Module, x: Tensor, pixels: int) -> Tensor:
        """Apply `layers` to a few images at a time on a CPU. `pixels` counts one image's."""
        images = max(1, CPU_ACTIVATIONS * torch.get_num_threads() // (self.channels * pixels))
        if not x.is_cpu or images >= len(x):
            return layers(x)
        return torch.cat([layers(part) for part in x.split(images)])

    def encode(self, pixels: Tensor) -> Tensor:
        """Encode (batch, height, width) at a quarter of the channels, height and width."""
        return self._in_parts(self.encoder, pixels[:, None], pixels.shape[1:].numel())

    def decode(self, code: Tensor) -> Tensor:
        return self._in_parts(self.decoder, code, 16 * code.shape[2:].numel()).squeeze(1)


class ImageBranches(nn.Module):
    """The two image networks, which the `pretrain` stage trains."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.maml = MamlBranch(channels)
        self.auto_encoder = AutoEncoder(channels)
        self.to(memory_format=torch.channels_last)


class _Mevf(Network):
    """`image` is the grey picture: its rows take the place of cells, its columns of channels."""

    reasoner_class: type[Network]

    def __init__(self, settings: MevfSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        channels = settings.mevf.channels
        # `eyes` is the name of these weights in stored files.
        self.eyes = ImageBranches(channels)
        self.code = nn.Linear(
            channels // 4 * (shapes.cells // 4) * (shapes.channels // 4), channels
        )
        self.reasoner = self.reasoner_class(
            settings, replace(shapes, cells=1, channels=2 * channels)
        )

    def start_from(self, pretrained: dict[str, Tensor]) -> None:
        self.eyes.load_state_dict(pretrained)

    def forward(self, image: Tensor, questions: Questions) -> Output:
        code = self.eyes.auto_encoder.encode(image)
        token = torch.cat([self.eyes.maml(image), self.code(code.flatten(1))], 1)
        output: Output = self.reasoner(token[:, None], questions)
        output.attention = None  # over one token it says nothing
        if self.training:
            output.pixel_error = self.eyes.auto_encoder.decode(code) - image
        return output


class MevfSan(_Mevf):
    reasoner_class = San


class MevfBan(_Mevf):
    reasoner_class = Ban


class ReconstructionLoss(Term):
    settings: MevfSettings

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        """As released, the mean squared error is divided by the batch size once more."""
        assert output.pixel_error is not None
        error = output.pixel_error.float().square().mean()
        weight = self.settings.mevf.reconstruction / len(output.pixel_error)
        return {"loss_reconstruction": weight * error, "pixel_error": error}


# Pre-training

TASKS, WAYS, SHOTS = 5, 3, 3  # tasks a step; classes a task; support images, and queries, a class
INNER_RATE, RATE, BATCH = 0.1, 0.001, 32


def class_members(train: pd.DataFrame) -> list[np.ndarray]:
    """Return, for each class that can fill a task, its indices among the training images."""
    classes = train.drop_duplicates("image")["image_class"].to_numpy(dtype=object)
    members = [np.flatnonzero(classes == name) for name in sorted(set(classes) - {""})]
    members = [indices for indices in members if len(indices) >= 2 * SHOTS]
    if len(members) < 2:
        raise UserError(
            f"MAML needs two classes of {2 * SHOTS} training images each, by body part and modality"
        )
    return members


def task_loss(learner: nn.Module, support: Tensor, query: Tensor, labels: Tensor) -> Tensor:
    """Return the loss on `query` after one differentiable gradient step on `support`."""
    weights = dict(learner.named_parameters())
    loss = F.cross_entropy(learner(support), labels)
    gradients = torch.autograd.grad(loss, list(weights.values()), create_graph=True)
    adapted = {
        name: weight - INNER_RATE * gradient
        for (name, weight), gradient in zip(weights.items(), gradients, strict=True)
    }
    return F.cross_entropy(functional_call(learner, adapted, query), labels)


def _meta_train(
    branch: MamlBranch, pixels: Tensor, members: list[np.ndarray], settings: MevfOptions
) -> list[float]:
    """Train by MAML (Finn et al. 2017) with a temporary head, and return each step's loss."""
    random = np.random.default_rng(0)
    ways = min(WAYS, len(members))
    learner = nn.Sequential(branch, nn.Linear(settings.channels, ways)).to(pixels.device)
    optimizer = torch.optim.Adam(learner.parameters(), RATE)
    labels = torch.arange(ways, device=pixels.device).repeat_interleave(SHOTS)
    losses = []
    for _ in range(settings.maml_steps):
        optimizer.zero_grad()
        total = pixels.new_zeros(())
        for _ in range(TASKS):
            chosen = random.permutation(len(members))[:ways]
            indices = np.stack([random.permutation(members[x])[: 2 * SHOTS] for x in chosen])
            support, query = (pixels[half.flatten()] for half in np.split(indices, 2, axis=1))
            total = total + task_loss(learner, support, query, labels) / TASKS
        total.backward()
        optimizer.step()
        losses.append(total.item())
    return losses


def _denoise(auto_encoder: AutoEncoder, pixels: Tensor, settings: MevfOptions) -> list[float]:
    """Learn to restore images from Gaussian noise, and return each step's mean squared error."""
    optimizer = torch.optim.Adam(auto_encoder.parameters(), RATE)
    losses = []
    for _ in range(settings.denoising_steps):
        clean = pixels[torch.randperm(len(pixels))[:BATCH]]
        noisy = clean + settings.noise * torch.randn_like(clean)
        loss = F.mse_loss(auto_encoder.decode(auto_encoder.encode(noisy)), clean)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def pretrain(
    train: pd.DataFrame, pixels: Tensor, settings: MevfPretraining
) -> tuple[dict[str, Tensor], dict[str, list[float]]]:
    """Train `ImageBranches`, and return its weights and both losses at each step.

    Args:
        pixels: (images, height, width), the distinct images of `train` in its order.
    """
    members = class_members(train)
    torch.manual_seed(0)
    branches = ImageBranches(settings.mevf.channels).to(pixels.device)
    losses = {
        "denoising": _denoise(branches.auto_encoder, pixels, settings.mevf),
        "maml": _meta_train(branches.maml, pixels, members, settings.mevf),
    }
    return branches.state_dict(), losses
