"""MHO: a learning rate for each modality (CEDO Eq. 3-4)."""

from pipeline.contracts.network import Network
from pipeline.contracts.update import Rates
from pipeline.methods.cedo.spec import MhoSettings


def modality_rates(network: Network, settings: MhoSettings) -> Rates:
    """Return each modality's rate and parameters. The others keep `train.learning_rate`."""
    mho = settings.mho
    rates = {"question": mho.question, "image": mho.image, "classifier": mho.classifier}
    return [(rates[name], members) for name, members in network.modalities().items()]
