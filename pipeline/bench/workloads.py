"""The published models, on made-up data with the real datasets' sizes and question lengths."""

from typing import Any

from pipeline.config.settings import Settings
from pipeline.training.made_up import Workload

_SLAKE_CP_ROWS = (128, 693, 328, 452, 815, 177, 530, 208, 149, 206, 45, 11, 37, 22, 28, 1, 8, 5)
SLAKE_CP = Workload(dict(enumerate(_SLAKE_CP_ROWS, 4)), 526, 268, 168, images=642, cells=36)
ENDOVIS = Workload({5: 285, 6: 1560, 7: 2514, 9: 3442, 11: 1213}, 17, 40, 18, images=1560, cells=25)

_RMLVQA: dict[str, Any] = {"margin": True, "contrastive": True, "train": {"clip": 0.25}}
_CEDO = _RMLVQA | {"mho": True, "gms": True, "dlr": True}
_AS_RELEASED: dict[str, Any] = {
    "text": {"padding": "left"},
    "gms": {
        "enabled": True,
        "solver": "iterative",
        "projected": "released",
        "order": "shuffled",
        "total": "mean",
    },
}
_OTAS: dict[str, Any] = {
    "network": "otas",
    "width": 768,
    "text": {"tokenizer": "wordpiece", "length": 25},
    "transport": True,
    "trunk": {"entry_scale": 10},
    "asam": {"enabled": True, "logits": "per_answer"},
    "train": {"epochs": 80, "learning_rate": 1e-5, "schedule": "plateau"},
}
PUBLISHED = {
    "rmlvqa": (Settings.model_validate(_RMLVQA), SLAKE_CP),
    "cedo": (Settings.model_validate(_CEDO), SLAKE_CP),
    "cedo_released": (Settings.model_validate(_CEDO | _AS_RELEASED), SLAKE_CP),
    "otas": (Settings.model_validate(_OTAS), ENDOVIS),
}
