"""MHO: a learning rate for each modality (CEDO Eq. 3-4)."""

from pipeline.config.settings import Settings
from pipeline.contracts.network import Network
from pipeline.contracts.update import Rates


def modality_rates(network: Network, settings: Settings) -> Rates:
    """Parameters of no modality keep `train.learning_rate`."""
    return [
        (getattr(settings.mho, name), members) for name, members in network.modalities().items()
    ]
