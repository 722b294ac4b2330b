"""Weights files are not committed, so one is rebuilt from its header with values by a formula."""

import json
import math

import torch
from PIL import Image
from safetensors.torch import save_file


def predict_from(header, version, folder, predictor):
    """The answers of a file with this header, for one picture. Its encoder is `folder`/encoder."""
    tensors = {
        name: (0.3 * (torch.arange(math.prod(shape)) * 1.7 + len(name)).sin()).view(shape)
        for name, shape in header["tensors"].items()
    }
    notes = json.dumps(header["notes"]).replace("ENCODER", str(folder / "encoder"))
    save_file(tensors, folder / "weights.safetensors", {"format": str(version), "notes": notes})
    Image.linear_gradient("L").save(folder / "scan.png")
    model = predictor(folder / "weights.safetensors", "cpu")
    return dict(model.predict(folder / "scan.png", "Where is the nodule?", top=99).answers)
