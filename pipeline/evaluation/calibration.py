"""Whether a model's probabilities say how often it is right. `earned` is each answer's credit."""

import numpy as np

BINS = 15


def calibration_error(probabilities: np.ndarray, earned: np.ndarray) -> float:
    """The expected calibration error over bins of equal width (Guo et al. 2017), in percent."""
    bins = np.ceil(probabilities * BINS).clip(1, BINS).astype(int)
    return float(100 * np.abs(np.bincount(bins, earned - probabilities)).sum() / len(earned))


def risk_by_coverage(probabilities: np.ndarray, earned: np.ndarray) -> np.ndarray:
    """The error in percent on the 1, 2, 3, ... most confident answers.

    Answers that tie count with their mean, so that the rows' order does not matter.
    """
    _, ties, counts = np.unique(-probabilities, return_inverse=True, return_counts=True)
    ranked = np.repeat(np.bincount(ties, earned.astype(float)) / counts, counts)
    return 100 - 100 * ranked.cumsum() / np.arange(1, len(ranked) + 1)


def confident_half(probabilities: np.ndarray, earned: np.ndarray) -> float:
    """The accuracy on the more confident half of the answers, in percent."""
    return float(100 - risk_by_coverage(probabilities, earned)[(len(earned) - 1) // 2])


CALIBRATION = {"calibration_error": calibration_error, "accuracy_confident_half": confident_half}
