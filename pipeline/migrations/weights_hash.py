"""A hash of pretrained models' values, whichever files they came from."""

import hashlib

from torch import nn


def weights_hash(model: nn.Module, *more: nn.Module) -> str:
    found = hashlib.sha256()
    for tensor in (x for each in (model, *more) for x in each.state_dict().values()):
        found.update(tensor.cpu().contiguous().numpy().tobytes())
    return found.hexdigest()[:12]
