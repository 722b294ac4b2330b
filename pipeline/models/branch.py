"""UpDn with the question-only branch of RUBi, LPF and GGE, which serves only their losses."""

import torch
from torch import Tensor, nn

from pipeline.config.settings import Settings
from pipeline.models.contract import Output, Questions, Shapes
from pipeline.models.gru import last_state
from pipeline.models.updn import UpDn


class UpDnWithBranch(UpDn):
    def __init__(self, settings: Settings, shapes: Shapes) -> None:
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

    def forward(self, image: Tensor, questions: Questions) -> Output:
        output = super().forward(image, questions)
        if self.training:
            with torch.no_grad():  # the branch must not train the question encoder
                state = last_state(self.gru, self.embedding, questions.tokens, questions.mask)
                question = self.question_fc(state)
            output.branch = self.branch(question).index_select(0, questions.rows)
            output.branch_logits = self.branch_head(output.branch)
        return output
