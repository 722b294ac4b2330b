from .api import compare as compare
from .api import load_dataset as load_dataset
from .api import predictions as predictions
from .api import results as results
from .api import score as score
from .errors import UserError as UserError
from .tools.predictor import Predictor as Predictor
