"""The surgical baselines, for the planner."""

from pipeline.config.specs import MethodSpec, NetworkSpec
from pipeline.layers.settings import PairedSettings, TrunkSettings
from pipeline.methods import surgical
from pipeline.methods.surgical.settings import (
    Bert,
    BlockTuckerSettings,
    CatVilSettings,
    McanSettings,
    MfhSettings,
    MutanSettings,
    VisualBertSettings,
)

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
