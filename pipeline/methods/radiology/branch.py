"""UpDn with the question-only branch of RUBi, LPF and GGE, which serves only their losses."""

from torch import Tensor, nn

from pipeline.contracts.network import Output, Questions, Shapes
from pipeline.methods.radiology.settings import BranchSettings
from pipeline.methods.radiology.updn import Encoded, UpDn


class UpDnWithBranch(UpDn):
    def __init__(self, settings: BranchSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width, answers = settings.width, shapes.answers
        self.branch = nn.Sequential(
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, answers),
        )
        self.branch_head = nn.Linear(answers, answers)

    def answer(self, image: Tensor, questions: Questions, encoded: Encoded) -> Output:
        output = super().answer(image, questions, encoded)
        if self.training:
            question = encoded.question.detach()  # the branch must not train the question encoder
            output.branch = self.branch(question).index_select(0, questions.rows)
            output.branch_logits = self.branch_head(output.branch)
        return output
