"""MSCD (Zhu et al. 2024), reconstructed from code that matches its abstract."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.config.common import Common
from pipeline.contracts.network import Output, Questions, Shapes
from pipeline.contracts.term import Batch, Targets, Term
from pipeline.contracts.update import Rates, Update
from pipeline.layers.cpu.gru import Reading
from pipeline.layers.precision import without_autocast
from pipeline.losses.answer import binary_loss
from pipeline.methods.cedo.margins import MarginHead, add_margin, answer_shares
from pipeline.methods.radiology.debias import pseudo_label
from pipeline.methods.radiology.spec import MscdSettings
from pipeline.methods.radiology.updn import Encoded, UpDn

if TYPE_CHECKING:
    from pipeline.training.model import Model


NOISE = 128
MASK = 1  # the unknown word's token, which no training question has


def _generator(channels: int) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in ((NOISE, 256), (256, 512), (512, 1024)):
        layers.extend([nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.LeakyReLU(0.2)])
    return layers.extend([nn.Linear(1024, channels), nn.ReLU()])


def _unshared_questions(tokens: Tensor) -> Questions:
    """Return one question for each sample. `words` is left empty, since UpDn does not read it."""
    rows = torch.arange(len(tokens), device=tokens.device)
    return Questions(tokens, tokens > 0, rows[:0], rows)


class BiasModel(nn.Module):
    """A second UpDn, which learns to answer where the evidence has been removed."""

    def __init__(self, settings: MscdSettings, shapes: Shapes) -> None:
        super().__init__()
        self.settings = settings.mscd
        self.updn = UpDn(settings, shapes)
        self.generator = _generator(shapes.channels)

    def corrupt_regions(self, image: Tensor, importance: Tensor) -> Tensor:
        """Multiply each of the most important regions by a generated vector."""
        count = min(self.settings.regions, image.shape[1])
        indices = importance.topk(count).indices[..., None].expand(-1, -1, image.shape[2])
        # Batch norm needs at least two rows.
        noise = torch.randn(max(2, len(image) * count), NOISE, device=image.device)
        factors = self.generator(noise)[: len(image) * count].view(indices.shape)
        return image.scatter(1, indices, image.gather(1, indices) * factors)

    def mask_words(self, tokens: Tensor, importance: Tensor, type_words: Tensor) -> Tensor:
        """Mask the most important words, but never those that give the question's type."""
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        maskable = (tokens > 0) & (positions >= type_words[:, None])
        count = min(self.settings.words, tokens.shape[1])
        indices = importance.masked_fill(~maskable, -torch.inf).topk(count).indices
        return tokens.masked_fill(
            torch.zeros_like(maskable).scatter(1, indices, True) & maskable, MASK
        )

    def forward(
        self,
        image: Tensor,
        questions: Questions,
        regions: Tensor,
        words: Tensor,
        type_words: Tensor,
    ) -> Tensor:
        """Return the mean logits of both counterexamples, given region and word importances."""
        tokens = self.mask_words(questions.tokens[questions.rows], words, type_words)
        first = self.updn(self.corrupt_regions(image, regions), questions)
        return (first.logits + self.updn(image, _unshared_questions(tokens)).logits) / 2


class Mscd(UpDn):
    """UpDn with the margin head alone. The bias model plays no part in a prediction."""

    settings: MscdSettings

    def __init__(self, settings: MscdSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        self.head = nn.Sequential(MarginHead(settings.width, shapes.answers))
        self.bias_model = BiasModel(settings, shapes)

    def answer(self, image: Tensor, questions: Questions, encoded: Encoded) -> Output:
        output = super().answer(image, questions, encoded)
        output.cosine = output.logits
        output.logits = self.settings.margin.scale * output.cosine
        return output

    def with_importance(
        self, image: Tensor, questions: Questions, scores: Tensor
    ) -> tuple[Output, Tensor, Tensor]:
        """Return the output, and the importance of each region and of each word.

        An importance is the summed gradient of the true answers' cosines. Each sample needs a
        separate gradient, so no two share a question's states here.
        """
        questions = _unshared_questions(questions.tokens[questions.rows])
        if not image.requires_grad:
            image = image.detach().requires_grad_()
        words = self.embedding(questions.tokens)
        with without_autocast():  # it would make cuDNN's GRU float16
            states = self.gru(words)[0][questions.rows, questions.mask.sum(1) - 1]
        keys = self.key_fc(image.flatten(0, 1)).unflatten(0, image.shape[:2])
        encoded = Encoded(Reading(states), self.question_fc(states), keys)
        output = self.answer(image, questions, encoded)
        assert output.cosine is not None
        gradients = torch.autograd.grad(output.cosine, (image, words), scores, retain_graph=True)
        return output, gradients[0].sum(2), gradients[1].sum(2)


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
            residual = pseudo_label(scores, bias.detach()).clamp(0, 1)
            return {"loss_answer": F.cross_entropy(self.logits, residual)}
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
        excluded = {*self.bias, *self.network.head.parameters()}
        self.clipped = [parameter for parameter in self.parameters if parameter not in excluded]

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
