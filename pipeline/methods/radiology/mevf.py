"""MEVF (Nguyen et al. 2019): two small networks on the grey image give SAN or BAN one token."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.contracts.term import Targets, Term
from pipeline.methods.radiology.ban import Ban
from pipeline.methods.radiology.san import San
from pipeline.methods.radiology.settings import MevfSettings

MAML_SCALE = 84 / 128  # of its input's side to the auto-encoder's


class MamlBranch(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for inputs in (1, channels, channels, channels):
            convolution = nn.Conv2d(inputs, channels, 3, stride=2, padding=1)
            self.layers.extend([convolution, nn.ReLU(), nn.BatchNorm2d(channels)])

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, height, width) to (batch, channels)."""
        size = [max(33, round(MAML_SCALE * side)) for side in pixels.shape[1:]]  # ends at 3 × 3
        return self.layers(F.interpolate(pixels[:, None], size, mode="bilinear")).mean((2, 3))


class AutoEncoder(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        half, quarter = channels // 2, channels // 4

        def same(inputs: int, outputs: int) -> nn.Module:
            return nn.Conv2d(inputs, outputs, 3, padding=1)

        def double(inputs: int, outputs: int) -> nn.Module:
            return nn.ConvTranspose2d(inputs, outputs, 3, stride=2, padding=1, output_padding=1)

        self.encoder = nn.Sequential(
            *(same(1, channels), nn.MaxPool2d(2), nn.ReLU()),
            *(same(channels, half), nn.MaxPool2d(2), nn.ReLU()),
            *(same(half, quarter), nn.ReLU()),
        )
        self.decoder = nn.Sequential(
            *(double(quarter, half), nn.ReLU(), same(half, half), nn.ReLU()),
            *(double(half, channels), nn.ReLU(), same(channels, 1), nn.Sigmoid()),
        )

    def encode(self, pixels: Tensor) -> Tensor:
        """(batch, height, width) to a code of a quarter of the channels and of each side."""
        return self.encoder(pixels[:, None])

    def decode(self, code: Tensor) -> Tensor:
        return self.decoder(code).squeeze(1)


class ImageBranches(nn.Module):
    """The part that the `pretrain` stage trains."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.maml, self.auto_encoder = MamlBranch(channels), AutoEncoder(channels)
        self.to(memory_format=torch.channels_last)


class _Mevf(Network):
    """`image` is the grey picture: its rows take the place of cells, its columns of channels."""

    reasoner_class: type[Network]

    def __init__(self, settings: MevfSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        channels = settings.mevf.channels
        self.eyes = ImageBranches(channels)
        self.code = nn.Linear(
            channels // 4 * (shapes.cells // 4) * (shapes.channels // 4), channels
        )
        self.reasoner = self.reasoner_class(
            settings, replace(shapes, cells=1, channels=2 * channels)
        )

    def start_from(self, made: dict[str, Tensor]) -> None:
        self.eyes.load_state_dict(made)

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
