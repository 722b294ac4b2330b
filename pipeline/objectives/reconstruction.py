"""The auto-encoder's part of MEVF's loss (Nguyen et al. 2019)."""

from torch import Tensor

from pipeline.models.contract import Output
from pipeline.objectives.contract import Targets, Term


class ReconstructionLoss(Term):
    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        """As released, the mean squared error is divided by the batch size once more."""
        assert output.pixel_error is not None
        error = output.pixel_error.float().square().mean()
        weight = self.settings.mevf.reconstruction / len(output.pixel_error)
        return {"loss_reconstruction": weight * error, "pixel_error": error}
