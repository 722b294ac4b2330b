"""Everything that decides the result of a run. docs/settings.md explains each key.

A run's name leaves out the settings that are at their default, so a default must never change.
"""

from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from pipeline.config.base import Strict
from pipeline.config.fields import CodeName, Share, Window, as_list
from pipeline.methods.beyond.settings import Pointer
from pipeline.methods.cedo.settings import Contrastive, Dlr, Gms, Margin, Mho
from pipeline.methods.otas.settings import Asam, Transport
from pipeline.methods.radiology.settings import Debias, Mevf, Mscd
from pipeline.methods.surgical.settings import Bert

Side = Annotated[int, Field(ge=32, le=2048)]
PIXELS = "pixels"  # as `features.encoder`: the grey image itself
GLOVE = "glove"  # as `text.vectors`: the CEDO authors' extracts
CEDO_REGIONS = "cedo-regions"  # as `features.regions`: the CEDO authors' own


class Features(Strict):
    encoder: str = "timm/resnet18.a1_in1k"
    library: Literal["timm", "transformers"] = "timm"
    size: tuple[Side, Side] = (224, 224)
    grid: Annotated[int, Field(ge=1, le=64)] = 6
    regions: str | None = None
    window: Window | None = None


class Text(Strict):
    tokenizer: Literal["words", "wordpiece"] = "words"
    pieces: PositiveInt = 1000
    length: Annotated[int, Field(ge=1, le=512)] = 21
    embedding: PositiveInt = 300
    encoder: str | None = None
    vectors: Annotated[str, Field(min_length=1)] | None = None


class Answers(Strict):
    loss: Literal["cross_entropy", "binary"] = "cross_entropy"
    soft: bool = False
    least_rows: PositiveInt = 1
    smoothing: Share = 0.0
    mismatched: Annotated[float, Field(ge=0, le=10)] = 0.0


class CpSplit(Strict):
    commonest: Share = 0.975
    second: Share = 0.025
    rest: Share = 0.75
    rounding: Literal["nearest", "down"] = "nearest"
    seed: NonNegativeInt = 0


class Train(Strict):
    epochs: PositiveInt = 40
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 0.002
    schedule: Literal["constant", "plateau", "one_cycle", "warm_decay"] = "constant"
    optimizer: Literal["adam", "adamax"] = "adam"
    weight_decay: NonNegativeFloat = 0.0
    clip: PositiveFloat | None = None


class Coattention(Strict):
    layers: NonNegativeInt = 3
    heads: PositiveInt = 8


class Trunk(Strict):
    layers: PositiveInt = 12
    heads: PositiveInt = 12
    weights: str | None = None


class Fusion(Strict):
    size: PositiveInt = 1600
    rank: PositiveInt = 15
    chunks: PositiveInt = 20
    normalise: bool = False


class Settings(Strict):
    network: str = "updn"
    losses: Annotated[tuple[CodeName, ...], BeforeValidator(as_list)] = ()
    update: CodeName | None = None
    options: Annotated[dict[str, JsonValue], BeforeValidator(lambda x: x or {})] = Field(
        default_factory=dict
    )
    prior: Literal["commonest", "rarer"] | None = None
    made_elsewhere: str | None = None
    blind: bool = False
    boxes: bool = True
    width: PositiveInt = 1024
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    positions: Literal["learned", "shared"] = "learned"
    features: Features = Features()
    text: Text = Text()
    answers: Answers = Answers()
    cp_split: CpSplit = CpSplit()
    train: Train = Train()
    coattention: Coattention = Coattention()
    transport: Transport = Transport()
    trunk: Trunk = Trunk()
    asam: Asam = Asam()
    glimpses: PositiveInt = 2
    fusion: Fusion = Fusion()
    bert: Bert = Bert()
    mevf: Mevf = Mevf()
    mscd: Mscd = Mscd()
    pointer: Pointer = Pointer()
    debias: Debias = Debias()
    margin: Margin = Margin()
    contrastive: Contrastive = Contrastive()
    mho: Mho = Mho()
    gms: Gms = Gms()
    dlr: Dlr = Dlr()

    @property
    def trained(self) -> bool:
        """False for a control, and for predictions from a file."""
        return not (self.prior or self.made_elsewhere)

    def __hash__(self) -> int:
        return hash(self.model_dump_json(exclude={"options"}))
