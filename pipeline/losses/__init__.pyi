from .answer import AnswerLoss as AnswerLoss
from .answer import BinaryLoss as BinaryLoss
from .answer import SoftAnswerLoss as SoftAnswerLoss
from .boxes import BoxLoss as BoxLoss
