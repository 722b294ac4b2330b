"""The report's words for metrics, rules and numbers, which pages, files and MLflow share."""

import json
import re
from collections.abc import Iterable

HEADINGS = {
    "accuracy": "Accuracy",
    "accuracy_open": "Open",
    "accuracy_closed": "Closed",
    "yes_no_balanced": "Yes/no balanced",
    "f1_macro": "Macro F1",
    "iou": "IoU",
    "iou_published": "IoU by their formula",
    "accuracy_counterexample": "Counterexamples",
    "accuracy_easy": "Easy",
    "parameters": "Parameters",
    "training_seconds": "Training (s)",
    "megaflops": "MFLOPs a question",
    "transport_cost": "Transport cost",
    "cell_similarity": "Cosine of cells",
    "word_similarity": "Cosine of words",
    "step_ms": "Step (ms)",
    "solver_ms": "Solver alone (ms)",
    "flips": "Flips",
    "calibration_error": "Calibration error",
    "accuracy_confident_half": "Accuracy, confident half",
    "accuracy_read": "Accuracy, as read",
    "word_recall_open": "Word recall, open",
    "word_f1_open": "Word F1, open",
    "bleu_1_open": "BLEU-1, open",
}
MEASURES = {
    "accuracy_open": "open accuracy",
    "accuracy_closed": "closed accuracy",
    "yes_no_balanced": "balanced yes/no accuracy",
    "f1_macro": "macro F1",
    "iou": "IoU",
    "iou_published": "IoU by their formula",
    "step_ms": "step time",
    "accuracy_read": "accuracy as read",
}
"""As they stand in a sentence."""


TOO_FEW_SEEDS = "too few seeds to tell"


def is_unbounded(interval: tuple[float, float] | None) -> bool:
    """A difference's interval is cut off at ±100, and says nothing once it reaches both."""
    return interval is not None and tuple(interval) == (-100, 100)


def heading(metric: str) -> str:
    return HEADINGS.get(metric, metric)


def measure(metric: str) -> str:
    return MEASURES.get(metric, metric)


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−")


def listed(parts: Iterable[str]) -> str:
    *first, last = parts
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def markdown(text: object) -> str:
    """The text as it must be written to stay text."""
    return re.sub(
        r"[\\`*|<>\[\]&#~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(text).split())
    )


def marked(name: str, synthetic: bool) -> str:
    return f"{name} (synthetic data)" if synthetic else name


def settings_text(values: dict[str, object]) -> str:
    return ", ".join(f"{key} = {json.dumps(x, ensure_ascii=False)}" for key, x in values.items())
