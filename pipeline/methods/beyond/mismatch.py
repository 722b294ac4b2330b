"""Synthetic training rows that supply the rarer of yes and no.

Where nearly every yes/no question has one answer, nothing teaches a model to use the image. The
same question about another training image more often has the other answer, so such pairs are added
with that answer. These labels are noisy, and use nothing but the training rows.
"""

import numpy as np
import pandas as pd

from pipeline.methods.beyond.spec import MismatchSettings


def with_mismatched(train: pd.DataFrame, settings: MismatchSettings, seed: int) -> pd.DataFrame:
    """Add `answers.mismatched` rows for each one by which the commoner answer leads."""
    counts = train["answer"].value_counts().reindex(["no", "yes"], fill_value=0).sort_values()
    rarer, commoner = counts.index
    random = np.random.default_rng(seed)
    wanted = round(settings.answers.mismatched * (counts[commoner] - counts[rarer]))
    common = train[train["answer"] == commoner]
    added = common.iloc[np.resize(random.permutation(len(common)), wanted)]
    added = added.assign(image=random.choice(train["image"].to_numpy(), wanted), answer=rarer)
    new, existing = (pd.MultiIndex.from_frame(x[["image", "question"]]) for x in (added, train))
    return pd.concat([train, added[~new.isin(existing)]], ignore_index=True)
