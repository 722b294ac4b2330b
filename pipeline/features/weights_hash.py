"""A hash of a pretrained model's values, whichever file they came from."""

import hashlib

from torch import nn


def weights_hash(model: nn.Module) -> str:
    found = hashlib.sha256()
    for tensor in model.state_dict().values():
        found.update(tensor.cpu().contiguous().numpy().tobytes())
    return found.hexdigest()[:12]
