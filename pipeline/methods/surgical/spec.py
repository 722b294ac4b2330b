"""The settings of OTAS's baselines, and how the planner finds their classes."""

from collections.abc import Iterator

from pydantic import PositiveFloat

from pipeline.config.base import Strict
from pipeline.config.common import Blocks, Coattention
from pipeline.config.specs import MethodSpec, NetworkSpec, Part
from pipeline.layers.settings import PairedSettings, TokenSettings, TrunkSettings, heads_problem
from pipeline.methods import surgical


class Bert(Strict):
    markers: bool = True
    initial_scale: PositiveFloat | None = 0.02


class RankedFusion(Part):
    size: int
    rank: int


class StagedFusion(RankedFusion):
    normalise: bool


class ChunkedFusion(Part):
    size: int
    chunks: int


class MutanSettings(PairedSettings):
    fusion: RankedFusion


class MfhSettings(PairedSettings):
    fusion: StagedFusion


class BlockTuckerSettings(PairedSettings):
    fusion: ChunkedFusion

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        size, chunks = self.fusion.size, self.fusion.chunks
        if size % chunks:
            yield f"fusion.size {size} is not a multiple of fusion.chunks, {chunks}"


class McanSettings(TokenSettings):
    coattention: Coattention

    def problems(self) -> Iterator[str]:
        yield from heads_problem(self.width, "coattention", self.coattention.heads)


class CatVilSettings(PairedSettings):
    coattention: Coattention

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        yield from heads_problem(self.width, "coattention", self.coattention.heads)


class VisualBertSettings(TokenSettings):
    trunk: Blocks
    bert: Bert

    def problems(self) -> Iterator[str]:
        yield from heads_problem(self.width, "trunk", self.trunk.heads)
        if self.bert.markers and self.text.length < 3:
            yield "bert.markers takes two tokens, so text.length must be 3 or more"

    def remarks(self) -> list[str]:
        return [f"a {self.trunk.layers}-layer trunk from random weights"]


SPEC = MethodSpec(
    keys={"bert": Bert},
    networks=(
        NetworkSpec("mutan", lambda: surgical.Mutan, MutanSettings, boxes=True),
        NetworkSpec("mfh", lambda: surgical.Mfh, MfhSettings, boxes=True),
        NetworkSpec("block_tucker", lambda: surgical.BlockTucker, BlockTuckerSettings, boxes=True),
        NetworkSpec("mcan", lambda: surgical.Mcan, McanSettings, boxes=True, wide_joint=False),
        NetworkSpec("visualbert", lambda: surgical.VisualBert, VisualBertSettings, boxes=True),
        NetworkSpec(
            "visualbert_resmlp", lambda: surgical.VisualBertResMlp, VisualBertSettings, boxes=True
        ),
        NetworkSpec("vqa_deit", lambda: surgical.VqaDeit, TrunkSettings, boxes=True),
        NetworkSpec("gvle_lvit", lambda: surgical.GvleLvit, PairedSettings, boxes=True),
        NetworkSpec("cat_vil", lambda: surgical.CatVil, CatVilSettings, boxes=True),
    ),
)
