"""Everything that decides the result of a run. docs/settings.md explains each key.

A run's name leaves out the settings that are at their default, so a default must never change.
"""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from pipeline.config.base import Strict

Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=32, le=2048)]
PIXELS = "pixels"  # as `features.encoder`: the grey image itself
GLOVE = "glove"  # as `text.vectors`: the CEDO authors' extracts


class Features(Strict):
    encoder: str = "timm/resnet18.a1_in1k"
    library: Literal["timm", "transformers"] = "timm"
    size: tuple[Side, Side] = (224, 224)
    grid: Annotated[int, Field(ge=1, le=64)] = 6
    regions: str | None = None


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


class Transport(Strict):
    enabled: bool = False
    weight: NonNegativeFloat = 0.5
    solver: Literal["relaxed", "sinkhorn", "ipot"] = "relaxed"
    epsilon: PositiveFloat = 0.1
    beta: PositiveFloat = 0.5
    rounds: PositiveInt = 50
    direction: Literal["both", "image_to_question", "question_to_image"] = "both"
    position: Literal["after", "before"] = "after"


class Trunk(Strict):
    layers: PositiveInt = 12
    heads: PositiveInt = 12
    weights: str | None = None


class Asam(Strict):
    enabled: bool = False
    layers: PositiveInt = 2
    heads: PositiveInt = 8
    size: PositiveFloat = 1.0


class Fusion(Strict):
    size: PositiveInt = 1600
    rank: PositiveInt = 15
    chunks: PositiveInt = 20
    normalise: bool = False


class Bert(Strict):
    markers: bool = False
    initial_scale: PositiveFloat | None = None


class Mscd(Strict):
    regions: PositiveInt = 3
    words: PositiveInt = 5
    distillation: NonNegativeFloat = 5.0
    bias_rate: PositiveFloat = 0.001


class Mevf(Strict):
    channels: Annotated[int, Field(ge=4)] = 64
    reconstruction: NonNegativeFloat = 0.001
    noise: NonNegativeFloat = 0.1
    denoising_steps: PositiveInt = 2000
    maml_steps: PositiveInt = 2000


class Pointer(Strict):
    locator: PositiveInt = 64
    sharpness: PositiveFloat = 1.0
    hidden_cells: Annotated[float, Field(ge=0, lt=1)] = 0.0
    answer_names: bool = False


class Debias(Strict):
    method: Literal["rubi", "lpf", "gge_iter"] | None = None
    gamma: NonNegativeFloat = 5.0


class Margin(Strict):
    enabled: bool = False
    scale: PositiveFloat = 16.0
    noise: NonNegativeFloat = 0.1
    temperature: PositiveFloat = 0.2
    entropy_limit: NonNegativeFloat = 4.5
    learned_step: Share = 0.1
    learned_every: PositiveInt = 15


class Contrastive(Strict):
    enabled: bool = False
    form: Literal["released", "paper"] = "released"
    temperature: PositiveFloat = 1.0


class Mho(Strict):
    enabled: bool = False
    question: PositiveFloat = 0.002
    image: PositiveFloat = 0.003
    classifier: PositiveFloat = 0.003


class Gms(Strict):
    enabled: bool = False
    others: Literal["joint", "all"] = "joint"


class Dlr(Strict):
    enabled: bool = False


class Settings(Strict):
    network: str = "updn"
    prior: Literal["commonest", "rarer"] | None = None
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
