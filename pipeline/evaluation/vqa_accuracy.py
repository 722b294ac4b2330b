"""The standard accuracy against ten answers (Antol et al. 2015)."""

import numpy as np
import pandas as pd

from pipeline.datasets.votes import SCORES, normalise, split_votes, trim


def vqa_accuracy(votes: pd.Series, answers: np.ndarray) -> np.ndarray:
    """Each answer's score. Where all ten votes are alike, neither side is normalised."""
    places, names = split_votes(votes)
    unanimous = (places == places[:, :1]).all(1)
    given, plain = (np.array([rule(x) for x in answers], object) for rule in (trim, normalise))
    exact = np.array(names, object)[places] == given[:, None]
    loose = np.array([normalise(name) for name in names], object)[places] == plain[:, None]
    return SCORES[np.where(unanimous[:, None], exact, loose).sum(1).clip(max=4)]
