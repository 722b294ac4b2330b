"""The settings that the shared layers read. A network's settings inherit from these."""

from collections.abc import Iterator
from typing import Literal

from pipeline.config.common import Trunk
from pipeline.config.specs import Part


class WordText(Part):
    embedding: int
    vectors: str | None
    without_vector: Literal["random", "zero"]

    def idle(self) -> tuple[str, ...]:
        return () if self.vectors else ("without_vector",)


class WordSettings(Part):
    """The settings that `WordEmbedding` reads."""

    width: int
    text: WordText

    def remarks(self) -> list[str]:
        return [f"words from {self.text.vectors or 'random embeddings'}"]


class TokenText(Part):
    length: int
    encoder: str | None


class TokenSettings(Part):
    """The settings that `Tokens` reads."""

    width: int
    dropout: float
    positions: Literal["learned", "shared"]
    position_scale: float
    text: TokenText


class TrunkSettings(TokenSettings):
    """The settings that `Tokens` and `DeitTrunk` read."""

    trunk: Trunk

    def problems(self) -> Iterator[str]:
        yield from heads_problem(self.width, "trunk", self.trunk.heads)

    def pretrained_models(self) -> list[str]:
        return [self.trunk.weights] if self.trunk.weights else []

    def remarks(self) -> list[str]:
        return [f"a {self.trunk.layers}-layer trunk from {self.trunk.weights or 'random weights'}"]


class Grid(Part):
    grid: int
    regions: str | None

    def idle(self) -> tuple[str, ...]:
        return ("grid",) if self.regions else ()


class PairedSettings(TrunkSettings):
    """The settings of a network that fuses word i with cell i."""

    features: Grid

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if self.text.length > (cells := self.features.grid**2):
            yield (
                f"each word is paired with an image cell, so text.length must not exceed {cells}, "
                f"and it is {self.text.length}; lower it, or raise features.grid"
            )


def heads_problem(width: int, group: str, heads: int) -> Iterator[str]:
    if width % heads:
        yield f"width {width} is not a multiple of {group}.heads, {heads}"
