"""MSCD's losses, and its two updates: first of the bias model, then of the main one."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.config.common import Common
from pipeline.contracts.network import Output
from pipeline.contracts.term import Batch, Targets, Term
from pipeline.contracts.update import Rates, Update
from pipeline.losses.binary import binary_loss
from pipeline.methods.cedo.margins import add_margin, answer_shares
from pipeline.methods.radiology.debias import pseudo_label
from pipeline.methods.radiology.mscd import Mscd
from pipeline.methods.radiology.settings import MscdSettings

if TYPE_CHECKING:
    from pipeline.training.model import Model


class MscdLoss(Term):
    """`output.branch_logits` are the bias model's: on the counterexamples, then on the sample."""

    settings: MscdSettings

    updates = 2
    shares: Tensor

    def __init__(self, settings: MscdSettings, counts: Tensor) -> None:
        super().__init__(settings, counts)
        self.register_buffer("shares", answer_shares(counts, settings.margin.entropy_limit))

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        assert output.cosine is not None and output.branch_logits is not None
        bias, margin = output.branch_logits.float(), self.settings.margin
        scores = targets.scores(bias)
        if self.update == 1:
            left = pseudo_label(scores, bias.detach()).clamp(0, 1)
            return {"loss_answer": F.cross_entropy(self.logits, left)}
        shares = self.shares.index_select(0, targets.question_type)
        noisy = shares + margin.noise * torch.randn_like(shares)
        self.logits: Tensor = margin.scale * add_margin(output.cosine, 1 - noisy)
        teacher = self.logits.detach().softmax(1)
        divergence = F.kl_div(bias.log_softmax(1), teacher, reduction="batchmean")
        return {
            "loss_bias": binary_loss(bias, scores),
            "loss_distillation": self.settings.mscd.distillation * divergence,
        }


class MscdUpdate(Update):
    """The main model's one forward pass serves both updates. Each model is clipped alone."""

    def __init__(self, model: "Model", settings: Common, terms: list[Term], bfloat16: bool) -> None:
        super().__init__(model, settings, terms, bfloat16)
        assert isinstance(model.network, Mscd)
        self.network = model.network
        self.bias = list(self.network.bias_model.parameters())
        apart = {*self.bias, *self.network.head.parameters()}
        self.clipped = [parameter for parameter in self.parameters if parameter not in apart]

    def rates(self) -> Rates:
        return [(MscdSettings.of(self.settings).mscd.bias_rate, self.bias)]

    def backward(self, batch: Batch, update: int) -> dict[str, Tensor]:
        self.clear()
        image, questions, targets = batch.image, batch.questions, batch.targets
        with self.autocast():
            if update == 0:
                scores = targets.scores(image.new_empty(len(image), self.network.shapes.answers))
                self.output, *importances = self.network.with_importance(image, questions, scores)
                logits = self.network.bias_model(  # it must not teach a fine-tuned encoder
                    image.detach(), questions, *importances, targets.type_words
                )
            else:
                with torch.no_grad():
                    logits = self.network.bias_model.updn(image, questions).logits
        self.output.branch_logits = logits
        logged = self.losses(self.output, targets, update)
        logged["loss"].backward()
        self.clip(self.clipped if update else self.bias)
        return logged
