"""The word embeddings of the radiology networks, which can start from word vectors."""

import torch
from torch import Tensor, nn

from pipeline.contracts.network import Shapes
from pipeline.layers.settings import WordSettings


class WordEmbedding(nn.Embedding):
    """An embedding whose last `shapes.spare_words` tokens are in no training question.

    Their vectors are a buffer, so they stay as they are, and training does not depend on them.
    """

    spare: Tensor | None

    def __init__(self, settings: WordSettings, shapes: Shapes) -> None:
        width, spare = settings.text.embedding, shapes.spare_words
        super().__init__(shapes.vocabulary - spare, width, padding_idx=0)
        self.without_vector = settings.text.without_vector
        self.register_buffer("spare", torch.zeros(spare, width) if spare else None)

    @torch.no_grad()
    def start_from(self, vectors: Tensor) -> None:
        """Copy in `vectors`, which are repeated to fill the embedding's width.

        They have a row for each token, of zeros for a word without a vector. Such words keep their
        random start, scaled to the vectors' spread, or start at zero.
        """
        vectors = vectors.repeat(1, self.embedding_dim // vectors.shape[1])
        trained = vectors[: len(self.weight)]
        known = vectors.any(1, keepdim=True)
        spread = vectors[known[:, 0]].std() if self.without_vector == "random" else 0
        self.weight.copy_(torch.where(known[: len(trained)], trained, spread * self.weight))
        if self.spare is not None:
            self.spare.copy_(vectors[len(trained) :])

    def forward(self, tokens: Tensor) -> Tensor:
        if self.spare is None or self.training:
            return super().forward(tokens)
        spare_index = tokens - len(self.weight)
        trained = super().forward(tokens * (spare_index < 0))
        return torch.where(
            spare_index[..., None] < 0, trained, self.spare[spare_index.clamp(min=0)]
        )
