from .crossed import OtasWithBranches as OtasWithBranches
from .crossed import UpDnWithTransport as UpDnWithTransport
from .mismatch import with_mismatched as with_mismatched
from .pointer import Pointer as Pointer
from .pointer import PointingLoss as PointingLoss
