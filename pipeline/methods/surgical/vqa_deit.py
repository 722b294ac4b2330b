"""VQA-DeiT: words and cells side by side through DeiT (Touvron et al. 2021), with no fusion."""

import torch
from torch import Tensor

from pipeline.contracts.network import Questions
from pipeline.methods.surgical.baseline import TrunkBaseline


class VqaDeit(TrunkBaseline):
    def fuse(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        return torch.cat([questions.per_sample(words), cells], 1)
