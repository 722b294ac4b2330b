"""UpDn (Anderson et al. 2018), the network under RMLVQA and CEDO, and its question-only branch."""

from dataclasses import dataclass

from torch import Tensor, nn

from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.layers.cpu.gru import Reading, read, read_left_padded
from pipeline.layers.dropout import Dropout
from pipeline.layers.normed import NormedLinear, classifier, fc
from pipeline.layers.words import WordEmbedding
from pipeline.methods.radiology.spec import BranchSettings, UpDnSettings


@dataclass
class Encoded:
    """UpDn's encodings of the question and of the image, before they are fused.

    Attributes:
        question: (questions, width), one row for each distinct question.
        keys: (batch, cells, width).
    """

    reading: Reading
    question: Tensor
    keys: Tensor


class UpDn(Network):
    settings: UpDnSettings

    def __init__(self, settings: UpDnSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width = settings.width
        self.embedding = WordEmbedding(settings, shapes)
        self.gru = nn.GRU(settings.text.embedding, width, batch_first=True)
        self.question_fc = fc(width, width)
        self.key_fc = fc(shapes.channels, width)
        self.query_fc = fc(width, width)
        self.attention_dropout = Dropout(0.2)
        self.score = NormedLinear(width, 1)
        self.image_fc = fc(shapes.channels, width)
        self.head = classifier(width, shapes.answers)

    def modalities(self) -> dict[str, list[nn.Parameter]]:
        groups: dict[str, list[nn.Module]] = {
            "question": [self.gru, self.question_fc],
            "image": [self.key_fc, self.query_fc, self.score, self.image_fc],
            "classifier": [self.head],
        }
        return {name: list(nn.ModuleList(parts).parameters()) for name, parts in groups.items()}

    def _attend(self, image: Tensor, keys: Tensor, query: Tensor) -> tuple[Tensor, Tensor]:
        """Return the attended image feature, and the attention.

        The score `w · dropout(key * query)` equals `dropout(key) · (w * query)`, which never forms
        the (batch, cells, width) product. Its bias cancels in the softmax.
        """
        direction = self.score.weight * (self.score.gain / self.score.weight.norm())
        scores = self.attention_dropout.dot(keys, query * direction)[:, None]
        attention = scores.softmax(-1)
        return self.image_fc((attention @ image).squeeze(1)), attention.squeeze(1)

    def encode(self, image: Tensor, questions: Questions) -> Encoded:
        text, gms = self.settings.text, self.settings.gms
        blank_length = (gms.blank_length or text.length) if self.training and gms.enabled else 0
        if text.padding == "left":
            reading = read_left_padded(
                self.gru,
                self.embedding,
                questions.tokens,
                questions.mask,
                text.length,
                blank_length,
            )
        else:
            reading = read(self.gru, self.embedding, questions.tokens, questions.mask, blank_length)
        keys = self.key_fc(image.flatten(0, 1)).unflatten(0, image.shape[:2])
        return Encoded(reading, self.question_fc(reading.states), keys)

    def answer(self, image: Tensor, questions: Questions, encoded: Encoded) -> Output:
        reading, keys = encoded.reading, encoded.keys
        question = encoded.question.index_select(0, questions.rows)
        query = self.query_fc(reading.states).index_select(0, questions.rows)
        attended, attention = self._attend(image, keys, query)
        joint = question * attended
        output = Output(self.head(joint), joint, attention=attention)

        blank = reading.blank
        if blank is not None:  # the branches of CEDO Eq. 5-7
            attended, _ = self._attend(image, keys, self.query_fc(blank).expand(len(image), -1))
            output.question_logits = self.head(question)
            output.image_logits = self.head(self.question_fc(blank) * attended)
        return output

    def forward(self, image: Tensor, questions: Questions) -> Output:
        return self.answer(image, questions, self.encode(image, questions))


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
