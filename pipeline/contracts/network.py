"""What every network receives and returns."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn


@dataclass(frozen=True)
class Shapes:
    """The sizes that the data decides.

    Attributes:
        text_channels: A frozen text encoder's width.
        spare_words: How many of `vocabulary`, the last ones, are there only for their word vectors.
    """

    vocabulary: int
    answers: int
    cells: int
    channels: int
    text_channels: int = 0
    spare_words: int = 0


@dataclass
class Questions:
    """The distinct questions of a batch.

    Networks keep word states *packed*, as (words, width) without the padding.

    Attributes:
        tokens: (questions, length), padded on the right with 0.
        mask: (questions, length), false at padding.
        words: (words,) where each packed state lies in `tokens.flatten()`.
        rows: (batch,) the question of each sample.
        states: (words, text channels), packed, from a frozen text encoder. `tokens` then only
            tells the questions apart.
    """

    tokens: Tensor
    mask: Tensor
    words: Tensor
    rows: Tensor
    states: Tensor | None = None

    def padded(self, packed: Tensor) -> Tensor:
        """Reshape (words, width) to (questions, length, width), with zeros at padding."""
        blank = packed.new_zeros(self.tokens.numel(), packed.shape[-1])
        return blank.index_copy(0, self.words, packed).unflatten(0, self.tokens.shape)

    def packed(self, padded: Tensor) -> Tensor:
        """Reshape (questions, length, width) to (words, width), without the padding."""
        return padded.flatten(0, 1).index_select(0, self.words)

    def per_sample(self, packed: Tensor) -> Tensor:
        """Expand (words, width) to (batch, length, width)."""
        return self.padded(packed).index_select(0, self.rows)

    def blank(self) -> "Questions":
        """Return one question of a single padding token, which every sample shares."""
        tokens = self.tokens.new_zeros(1, 1)
        states = None if self.states is None else self.states.new_zeros(1, self.states.shape[1])
        return Questions(
            tokens, tokens == 0, tokens[0], self.rows.new_zeros(len(self.rows)), states
        )

    @property
    def sample_mask(self) -> Tensor:
        return self.mask.index_select(0, self.rows)


@dataclass
class Aligned:
    """The two sets that optimal transport compares, and the mask of the words."""

    cells: Tensor
    words: Tensor
    mask: Tensor


@dataclass
class Output:
    """A network's output. Only `logits` and `joint` are always there.

    Attributes:
        logits: (batch, answers).
        joint: (batch, width), the fused feature.
        box: (batch, 4) as centre x, centre y, width and height, in 0..1.
        attention: (batch, cells).
        cosine: (batch, answers), from the margin head.
        question_logits: From the question alone, for GMS.
        image_logits: From the image and a blank question, for GMS.
        branch: (batch, answers), the hidden scores of a question-only branch.
        branch_logits: That branch's prediction.
        pixel_error: (batch, height, width), an auto-encoder's output minus its input.
    """

    logits: Tensor
    joint: Tensor
    box: Tensor | None = None
    attention: Tensor | None = None
    aligned: Aligned | None = None
    cosine: Tensor | None = None
    question_logits: Tensor | None = None
    image_logits: Tensor | None = None
    branch: Tensor | None = None
    branch_logits: Tensor | None = None
    pixel_error: Tensor | None = None


class Network(nn.Module):
    """Base class of every network. A user's class gets all of a run's settings.

    Attributes:
        boxes: It predicts a box.
        reads: The settings that it reads, so that `plan` can refuse an edit to another.
            None means any.
        transformer: Nearly all of its work is in attention layers, which bfloat16 speeds up.
    """

    boxes = False
    transformer = False
    reads: tuple[str, ...] | None = None

    def __init__(self, settings: Any, shapes: Shapes) -> None:
        super().__init__()
        self.settings, self.shapes = settings, shapes

    def forward(self, image: Tensor, questions: Questions) -> Output:
        """Answer the questions about `image`, which is (batch, cells, channels)."""
        raise NotImplementedError

    def load_pretrained(self) -> None:
        """Load the pretrained weights that the settings name, if any."""

    def start_from(self, pretrained: dict[str, Tensor]) -> None:
        """Initialise from earlier stages' tensors: `answer_states`, or pre-trained weights."""

    def modalities(self) -> dict[str, list[nn.Parameter]]:
        """Return the `question`, `image` and `classifier` parameters, for MHO and GMS."""
        raise NotImplementedError
