"""The run settings that belong to no one method. docs/settings.md explains each key.

A run's name leaves out the settings that are at their default, so changing one needs a migration.
"""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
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

Side = Annotated[int, Field(ge=32, le=2048)]
Depth = Annotated[int, Field(ge=1, le=256)]
PIXELS = "pixels"  # as `features.encoder`: the grey image itself
GLOVE = "glove"  # as `text.vectors`: the CEDO authors' extracts
CEDO_REGIONS = "cedo-regions"  # as `features.regions`: the CEDO authors' own
MOST_ENCODERS, MOST_MEMBERS = 8, 100


Library = Literal["timm", "transformers", "open_clip"]


class Joined(Strict):
    """One of a list of encoders. What it leaves out is as under `features`."""

    encoder: str
    library: Library | None = None
    layer: PositiveInt | None = None


def _joined(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    if len(value) == 1 and isinstance(value[0], str):
        return value[0]
    if not 0 < len(value) <= MOST_ENCODERS:
        raise ValueError(f"a list joins 1 to {MOST_ENCODERS} encoders")
    return tuple(Joined.model_validate({"encoder": x} if isinstance(x, str) else x) for x in value)


class Augment(Strict):
    copies: Annotated[int, Field(ge=0, le=100)] = 0
    shrink: Annotated[float, Field(ge=0, le=0.5)] = 0.2
    gamma: Share = 0.2

    def idle(self) -> Collection[str]:
        return () if self.copies else ("shrink", "gamma")


class Features(Strict):
    encoder: Annotated[str | tuple[Joined, ...], BeforeValidator(_joined)] = "timm/resnet18.a1_in1k"
    library: Library = "timm"
    size: tuple[Side, Side] = (224, 224)
    grid: Annotated[int, Field(ge=1, le=64)] = 6
    regions: str | None = None
    window: Window | None = None
    levels: tuple[float, float] | None = None
    layer: PositiveInt | None = None
    finetune: NonNegativeInt | Literal["all"] = 0
    augment: Augment = Augment()

    @property
    def towers(self) -> list["Features"]:
        """Each encoder alone."""
        if isinstance(self.encoder, str):
            return [self]
        return [self.model_copy(update=x.model_dump(exclude_none=True)) for x in self.encoder]

    @property
    def name(self) -> str:
        names = (
            f"{x.encoder} (block {x.layer})" if x.layer else str(x.encoder) for x in self.towers
        )
        return " + ".join(names)

    @property
    def models(self) -> list[str]:
        """The pretrained encoders that it loads."""
        if self.regions or self.encoder == PIXELS:
            return []
        return [str(tower.encoder) for tower in self.towers]

    @property
    def unpooled(self) -> "Features":
        """What one pass through the encoders depends on, whichever grids it serves."""
        return self.model_copy(update={"grid": 1})


class Text(Strict):
    tokenizer: Literal["words", "wordpiece"] = "words"
    pieces: PositiveInt = 1000
    length: Annotated[int, Field(ge=1, le=512)] = 21
    embedding: PositiveInt = 300
    encoder: str | None = None
    vectors: Annotated[str, Field(min_length=1)] | None = None
    without_vector: Literal["random", "zero"] = "random"
    padding: Literal["skipped", "left"] = "skipped"


class Answers(Strict):
    loss: Literal["cross_entropy", "binary"] = "cross_entropy"
    soft: bool = False
    classes: Literal["train", "train_and_test"] = "train"
    as_typed: bool = False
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
    encoder_rate: PositiveFloat = 2e-5
    together: PositiveInt = 1
    average: Annotated[float, Field(ge=0, lt=1)] = 0.0


class Coattention(Strict):
    layers: Annotated[int, Field(ge=0, le=256)] = 3
    heads: PositiveInt = 8

    def idle(self) -> Collection[str]:
        return () if self.layers else ("heads",)


class Blocks(Strict):
    layers: Depth = 12
    heads: PositiveInt = 12


class Trunk(Blocks):
    weights: str | None = None
    entry_scale: PositiveFloat = 1.0


class Fusion(Strict):
    size: PositiveInt = 1600
    rank: PositiveInt = 15
    chunks: PositiveInt = 20
    normalise: bool = True


def _members(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it is a number of seeds, or a list of rows")
    return (value,) if isinstance(value, str) else None if value == 1 else value


Members = (
    Annotated[int, Field(ge=2, le=MOST_MEMBERS)]
    | Annotated[tuple[str, ...], Field(min_length=1, max_length=MOST_MEMBERS)]
)


def _with_question(prompt: str) -> str:
    if "{question}" not in prompt:
        raise ValueError("it must contain {question}")
    return prompt


class Generate(Strict):
    """How a generative model is asked. The last two keys do not bear on its replies."""

    prompt: Annotated[str, AfterValidator(_with_question)] = "{question}\nAnswer in a few words."
    box_prompt: str = "Then give the box that it is about as [x1, y1, x2, y2], from 0 to 1000."
    box_scale: Annotated[Literal["1", "1000"], BeforeValidator(str)] = "1000"
    max_tokens: Annotated[int, Field(ge=1, le=100_000)] = 48
    temperature: Annotated[float, Field(ge=0, le=2)] = 0
    image_side: Annotated[int, Field(ge=32, le=4096)] = 512
    split_images: bool = False
    at_once: Annotated[int, Field(ge=1, le=256)] = 8
    send_private: bool = False


def _server_address(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("it must be an address such as http://localhost:8000/v1")
    if "@" in parts.netloc or parts.query:
        raise ValueError("it would be stored with its password or key; set OPENAI_API_KEY instead")
    return address


class Common(Strict):
    network: str = "updn"
    losses: Annotated[tuple[CodeName, ...], BeforeValidator(as_list)] = ()
    update: CodeName | None = None
    options: Annotated[dict[str, JsonValue], BeforeValidator(lambda x: x or {})] = Field(
        default_factory=dict
    )
    prior: Literal["commonest", "rarer"] | None = None
    made_elsewhere: str | None = None  # the digest of a file of predictions, which `plan` sets
    model: Annotated[str, Field(min_length=1)] | None = None
    endpoint: Annotated[str, AfterValidator(_server_address)] | None = None
    generate: Generate = Generate()
    ensemble: Annotated[Members | None, BeforeValidator(_members)] = None
    blind: bool = False
    boxes: bool = True
    width: PositiveInt = 1024
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    positions: Literal["learned", "shared"] = "learned"
    position_scale: PositiveFloat = 0.1
    features: Features = Features()
    text: Text = Text()
    answers: Answers = Answers()
    cp_split: CpSplit = CpSplit()
    train: Train = Train()
    coattention: Coattention = Coattention()
    trunk: Trunk = Trunk()
    glimpses: Depth = 2
    fusion: Fusion = Fusion()

    @property
    def trained(self) -> bool:
        """False for a control, for predictions from a file, a generative model and an ensemble."""
        return not (self.prior or self.made_elsewhere or self.model or self.ensemble)

    @property
    def seeded(self) -> bool:
        """Its result depends on the seed."""
        greedy = self.model and not self.generate.temperature
        return not (self.prior or self.made_elsewhere or greedy)

    @property
    def asking(self) -> dict[str, Any]:
        """What decides a generative model's reply to an image and a question, but its weights."""
        how = self.generate.changed()
        how = {key: x for key, x in how.items() if key not in ("at_once", "send_private")}
        return {"model": self.model, "served": bool(self.endpoint), **how}

    @property
    def single(self) -> Self:
        """Those of each member of an ensemble of seeds."""
        many = isinstance(self.ensemble, int)
        return self.model_copy(update={"ensemble": None}) if many else self

    def __hash__(self) -> int:
        return hash(self.model_dump_json(exclude={"options"}))
