"""A small project as the first release left it. 1/project.json has its files' text.

Pictures are there in base64. A weights file has its real notes, and gets one made-up tensor.
"""

import base64
import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

BUNDLE = Path(__file__).with_name("1") / "project.json"
TENSORS = {"weight": np.arange(4, dtype=np.float32)}


def write_first_project(root):
    for name, text in json.loads(BUNDLE.read_bytes()).items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".safetensors":
            save_file(TENSORS, path, {"format": "1", "notes": text})
        elif path.suffix in (".png", ".npy"):
            path.write_bytes(base64.b64decode(text))
        else:
            path.write_text(text, encoding="utf-8", newline="")
    return root
