from .dlr import ContrastiveLoss as ContrastiveLoss
from .gms import GmsUpdate as GmsUpdate
from .margins import MarginLoss as MarginLoss
from .margins import SoftMarginLoss as SoftMarginLoss
from .mho import modality_rates as modality_rates
