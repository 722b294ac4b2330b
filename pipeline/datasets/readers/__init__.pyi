from . import cedo_splits as cedo_splits
from . import endovis as endovis
from . import m2cai as m2cai
from . import slake as slake
from . import vqa_ce as vqa_ce
from . import vqa_rad as vqa_rad
