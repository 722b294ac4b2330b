"""The DeiT trunk: a ViT's blocks, without its patch embedding, class token and positions."""

from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.layers.attention import attend
from pipeline.layers.dropout import Dropout
from pipeline.layers.settings import TrunkSettings
from pipeline.layers.vit_weights import load_blocks

EPSILON = 1e-6


class _Block(nn.Module):
    """Not timm's `Block`: stored weights have these names, and training runs without timm."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(width, EPSILON)
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width, EPSILON)
        self.fc1 = nn.Linear(width, 4 * width)
        self.fc2 = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm1(x)).chunk(3, -1)
        x = x + self.proj(attend(query, key, value, self.heads))
        return x + self.fc2(F.gelu(self.fc1(self.norm2(x))))


class Trunk(nn.Module):
    def __init__(self, settings: TrunkSettings) -> None:
        super().__init__()
        width, trunk = settings.width, settings.trunk
        self.weights, self.heads = trunk.weights, trunk.heads
        entry_norm = nn.LayerNorm(width)
        nn.init.constant_(entry_norm.weight, trunk.entry_scale)
        self.entry = nn.Sequential(entry_norm, Dropout(settings.dropout))
        self.blocks = nn.Sequential(*(_Block(width, trunk.heads) for _ in range(trunk.layers)))
        self.norm = nn.LayerNorm(width, EPSILON)

    def load_pretrained(self) -> None:
        if self.weights:
            load_blocks(self.weights, self.blocks, self.norm, self.heads)

    def forward(self, tokens: Tensor) -> Tensor:
        # Under autocast too, the blocks then add up their outputs in the weights' precision.
        tokens = tokens.to(self.norm.weight.dtype)
        return self.norm(self.blocks(self.entry(tokens)))
