"""The Pareto weights of CEDO Eq. 9: the point of the simplex that minimises αᵀ G α.

G is the 3 × 3 Gram matrix of the three gradients.
"""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor

TINY = 1e-30
MOST_ROUNDS, TOLERANCE, END_SHARE = 250, 1e-5, 0.001


def pareto_weights(gram: Tensor) -> Tensor:
    """The exact solution, on the matrix's device and with no branch on its values.

    It lies on one of the three edges, or is the stationary point of the plane, α ∝ adj(G) 1.
    """
    gram = gram / gram.trace().clamp(min=TINY)
    corners = torch.eye(3, dtype=gram.dtype, device=gram.device)
    steps = corners.roll(1, 0) - corners
    along = -((corners @ gram) * steps).sum(1) / ((steps @ gram) * steps).sum(1).clamp(min=TINY)
    edges = corners + along.clamp(0, 1)[:, None] * steps
    inner = torch.linalg.cross(gram.roll(2, 0), gram.roll(1, 0)).sum(1).clamp(min=TINY)
    candidates = torch.cat([edges, (inner / inner.sum())[None]])
    best = ((candidates @ gram) * candidates).sum(1).argmin(0, keepdim=True)
    return candidates.index_select(0, best)[0]


def _best_between(gram: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The lowest point of a segment. Where that is one of its ends, it stops just short."""
    step = end - start
    slope, curvature = start @ gram @ step, step @ gram @ step
    if slope >= 0:
        return start + END_SHARE * step
    if slope + curvature <= 0:
        return end - END_SHARE * step
    return start - slope / curvature * step


def _onto_simplex(point: np.ndarray) -> np.ndarray:
    shifts = (np.sort(point)[::-1].cumsum() - 1) / np.arange(1, len(point) + 1)
    return (point - shifts.max()).clip(min=0)


def _downhill(gram: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Follow the gradient within the plane until a weight reaches 0 or 1."""
    direction = -gram @ weights
    direction -= direction.mean()
    moving = direction != 0
    lengths = ((direction > 0) - weights)[moving] / direction[moving]
    lengths = lengths[lengths > 1e-7]
    return _onto_simplex(weights + direction * (lengths.min() if len(lengths) else 1))


def iterated_pareto_weights(gram: Tensor) -> Tensor:
    """The approximation of Sener and Koltun (2018), which the CEDO release uses.

    It starts on the best edge, and takes projected gradient steps until they are small.
    """
    matrix = gram.cpu().numpy()
    edges = [_best_between(matrix, *corners) for corners in combinations(np.eye(3), 2)]
    weights = min(edges, key=lambda point: point @ matrix @ point)
    for _ in range(MOST_ROUNDS):
        moved = _best_between(matrix, weights, _downhill(matrix, weights))
        if not np.abs(moved - weights).sum() >= TOLERANCE:  # a NaN also ends it
            break
        weights = moved
    return torch.from_numpy(weights).to(gram)
