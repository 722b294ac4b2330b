"""Answer losses that discount what a question-only branch already knows."""

from torch import Tensor
from torch.nn import functional as F

from pipeline.contracts.network import Output
from pipeline.contracts.term import Targets, Term
from pipeline.losses.answer import binary_loss
from pipeline.methods.radiology.spec import DebiasSettings


def _scores(output: Output) -> tuple[Tensor, Tensor, Tensor]:
    """Return the main logits, the branch's hidden scores, and the branch's logits."""
    assert output.branch is not None and output.branch_logits is not None
    return output.logits.float(), output.branch.float(), output.branch_logits.float()


class RubiLoss(Term):
    """RUBi (Cadene et al. 2019): the branch masks the logits while training."""

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        logits, hidden, branch_logits = _scores(output)
        return {
            "loss_answer": F.cross_entropy(logits * hidden.sigmoid(), targets.answer),
            "loss_branch": F.cross_entropy(branch_logits, targets.answer),
        }


class LpfLoss(Term):
    """LPF (Liang et al. 2021): a sample counts less, the surer the branch is of its answer."""

    settings: DebiasSettings

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        logits, _, branch_logits = _scores(output)
        main, branch = (
            F.cross_entropy(x, targets.answer, reduction="none") for x in (logits, branch_logits)
        )
        uncertainty = (1 - (-branch).exp()).clamp(
            min=1e-12
        )  # below γ = 1 the slope at 0 is infinite
        return {
            "loss_answer": (uncertainty**self.settings.debias.gamma * main).mean(),
            "loss_branch": branch.mean(),
        }


def pseudo_label(scores: Tensor, ensemble: Tensor) -> Tensor:
    """Return what is left to learn of `scores`, once the biased models have scored `ensemble`."""
    return 2 * scores * (-2 * scores * ensemble).sigmoid()


class GgeLoss(Term):
    """GGE-iter (Han et al. 2021): two updates a batch, each fitting what the models before it miss.

    First the branch fits what the question type's prior leaves; then the network fits what both
    leave. As released, the pseudo-labels are not detached.
    """

    updates = 2
    prior: Tensor

    def __init__(self, settings: DebiasSettings, counts: Tensor) -> None:
        super().__init__(settings, counts)
        self.register_buffer("prior", counts / counts.sum(1, keepdim=True))

    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        logits, hidden, branch_logits = _scores(output)
        scores, prior = targets.scores(logits), self.prior[targets.question_type]
        if self.update == 0:
            return {"loss_branch": binary_loss(branch_logits, pseudo_label(scores, prior))}
        return {"loss_answer": binary_loss(logits, pseudo_label(scores, prior + hidden.sigmoid()))}
