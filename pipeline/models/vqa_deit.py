"""VQA-DeiT: words and cells side by side through DeiT (Touvron et al. 2021), with no fusion."""

import torch
from torch import Tensor

from pipeline.models.contract import Questions
from pipeline.models.surgical import TrunkBaseline


class VqaDeit(TrunkBaseline):
    def fuse(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        return torch.cat([questions.per_sample(words), cells], 1)
