"""OTAS (Zhu et al. 2024): co-attention, optimal-transport alignment, a gate, DeiT and two heads."""

from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.contracts.network import Aligned, Network, Output, Questions, Shapes
from pipeline.layers.attention import CoattentionStack
from pipeline.layers.tokens import Tokens
from pipeline.layers.trunk import DeitTrunk, box_head
from pipeline.methods.otas.asam import Asam
from pipeline.methods.otas.otam import Otam
from pipeline.methods.otas.spec import OtasSettings


class Gate(nn.Module):
    """Eq. 10-11: cell i takes in word i. A cell beyond the question's end stays as it is."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.image = nn.Linear(width, width, bias=False)
        self.text = nn.Linear(width, width, bias=False)

    def forward(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        length = questions.tokens.shape[1]
        gate = (self.image(cells[:, :length]) + questions.per_sample(self.text(words))).sigmoid()
        taken = gate * questions.per_sample(words) * questions.sample_mask[..., None]
        return cells + F.pad(taken, (0, 0, 0, cells.shape[1] - length))


class Otas(Network):
    settings: OtasSettings
    transformer = True

    def __init__(self, settings: OtasSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width, cam = settings.width, settings.coattention
        self.tokens = Tokens(settings, shapes)
        self.cam = CoattentionStack(cam.layers, width, cam.heads, width, settings.dropout)
        self.otam = Otam(width) if settings.transport.enabled else None
        self.gate = Gate(width)
        self.trunk = DeitTrunk(settings)
        self.head: nn.Module
        if settings.asam.enabled:
            self.head = Asam(
                width, shapes.answers, settings.asam, settings.dropout, shapes.text_channels
            )
        else:
            self.head = nn.Linear(width, shapes.answers)
        self.box = box_head(width)

    def load_pretrained(self) -> None:
        self.trunk.load_pretrained()

    def start_from(self, pretrained: dict[str, Tensor]) -> None:
        if self.settings.text.encoder and isinstance(self.head, Asam):
            self.head.answers.copy_(pretrained["answer_states"])

    def align(self, image: Tensor, questions: Questions) -> tuple[Tensor, Tensor, Aligned | None]:
        """Return the cells and packed words after CAM and OTAM, and the two sets to transport."""
        cells, words = self.tokens(image, questions)
        cam_first = self.settings.transport.position == "after"
        aligned = None
        if cam_first:
            cells, words = self.cam(cells, words, questions)
        if self.otam is not None:
            mapped_cells, mapped_words = self.otam(cells, words)
            aligned = Aligned(
                mapped_cells, questions.per_sample(mapped_words), questions.sample_mask
            )
            if not self.settings.transport.side_branch:
                cells, words = mapped_cells, mapped_words
        if not cam_first:
            cells, words = self.cam(cells, words, questions)
        return cells, words, aligned

    def answer(
        self, cells: Tensor, words: Tensor, aligned: Aligned | None, questions: Questions
    ) -> Output:
        fused = self.trunk(self.gate(cells, words, questions))
        pooled = fused.mean(1)
        logits = self.head(fused if self.settings.asam.enabled else pooled)
        return Output(logits, pooled, box=self.box(pooled), aligned=aligned)

    def forward(self, image: Tensor, questions: Questions) -> Output:
        return self.answer(*self.align(image, questions), questions)
