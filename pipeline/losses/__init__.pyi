from .answer import AnswerLoss as AnswerLoss
from .answer import SmoothedLoss as SmoothedLoss
from .answer import SoftAnswerLoss as SoftAnswerLoss
from .binary import BinaryLoss as BinaryLoss
from .boxes import BoxLoss as BoxLoss
