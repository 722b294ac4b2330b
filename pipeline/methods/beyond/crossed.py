"""Two combinations that neither paper tried: each network with the other paper's modules."""

from torch import Tensor, nn

from pipeline.contracts.network import Aligned, Output, Questions, Shapes
from pipeline.methods.beyond.spec import OtasWithBranchesSettings, UpDnWithTransportSettings
from pipeline.methods.otas.asam import Asam
from pipeline.methods.otas.otas import Otas
from pipeline.methods.radiology.updn import Encoded, UpDn


class OtasWithBranches(Otas):
    """OTAS with the parameter groups of MHO and the two unimodal branches of GMS."""

    settings: OtasWithBranchesSettings

    def modalities(self) -> dict[str, list[nn.Parameter]]:
        groups: dict[str, list[nn.Module]] = {
            "question": [self.tokens.word, self.cam.text, self.gate.text],
            "image": [self.tokens.cell, self.cam.image, self.gate.image],
            "classifier": [self.head],
        }
        if self.otam is not None:
            groups["question"].append(self.otam.text)
            groups["image"].append(self.otam.image)
        return {name: list(nn.ModuleList(parts).parameters()) for name, parts in groups.items()}

    def forward(self, image: Tensor, questions: Questions) -> Output:
        if not (self.training and self.settings.gms.enabled):
            return super().forward(image, questions)
        cells, words, aligned = self.align(image, questions)
        output = self.answer(cells, words, aligned, questions)
        question = questions.padded(words).sum(1) / questions.mask.sum(1, keepdim=True)
        logits = self.head(question[:, None] if self.settings.asam.enabled else question)
        output.question_logits = logits.index_select(0, questions.rows)
        output.image_logits = super().forward(image, questions.blank()).logits
        return output


class UpDnWithTransport(UpDn):
    """UpDn whose attention keys are aligned with its words, and whose plain head may be ASAM."""

    settings: UpDnWithTransportSettings

    def __init__(self, settings: UpDnWithTransportSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        if settings.transport.enabled:
            self.word_map = nn.Linear(settings.text.embedding, settings.width)
        if settings.asam.enabled:  # the joint feature is the one token that the answers read
            asam = Asam(settings.width, shapes.answers, settings.asam, settings.dropout)
            self.head = nn.Sequential(nn.Unflatten(1, (1, -1)), asam)

    def answer(self, image: Tensor, questions: Questions, encoded: Encoded) -> Output:
        output = super().answer(image, questions, encoded)
        if self.settings.transport.enabled:
            words = self.word_map(questions.packed(self.embedding(questions.tokens)))
            output.aligned = Aligned(
                encoded.keys, questions.per_sample(words), questions.sample_mask
            )
        return output
