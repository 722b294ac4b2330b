"""Risk against coverage: how the error falls when a model keeps only its surest answers."""

import numpy as np
import pandas as pd
import seaborn as sns

from pipeline.reporting.figures.drawing import SEED_RANGE, Drawing, palette, panels
from pipeline.reporting.studies import Study
from pipeline.scoring.metrics import risk_by_coverage

COVERAGES = np.arange(4, 101, 4)


def risk_frame(probabilities: np.ndarray, earned: np.ndarray) -> pd.DataFrame:
    risks = risk_by_coverage(probabilities, earned)
    return pd.DataFrame(
        {
            "coverage": COVERAGES,
            "risk": risks[np.ceil(COVERAGES * len(risks) / 100).astype(int) - 1],
        }
    )


def risk_drawing(curves: pd.DataFrame, colours: dict[str, str] | None = None) -> Drawing:
    """`curves` also has each line's `name` and `panel`."""
    groups = curves.groupby("panel", sort=False)
    figure, grid = panels(1, len(groups), (4, 3.2))
    for axes, (title, lines) in zip(grid[0], groups, strict=True):
        sns.lineplot(
            lines, x="coverage", y="risk", hue="name", palette=colours, errorbar=SEED_RANGE, ax=axes
        )
        axes.set(
            title=title,
            xlabel="Answers kept, surest first (%)",
            ylabel="Their error (%)",
            xlim=(0, 100),
            ylim=(0, None),
        )
    caption = (
        "A model whose probabilities mean nothing has a level line. "
        "With several seeds, bands span them."
    )
    return Drawing(figure, "Risk against coverage", caption)


def risk(study: Study) -> Drawing | None:
    rows = study.plan.figures.calibration
    curves = []
    for entry in study.entries:
        if entry.record and entry.scored and entry.run.row in rows:
            result = entry.record.held_out_result(entry.run.dataset)
            if (probabilities := result.predicted().probabilities) is not None:
                curve = risk_frame(probabilities, result.is_correct())
                curves.append(
                    curve.assign(
                        name=study.name(entry.run.row), panel=study.title(entry.run.dataset)
                    )
                )
    return risk_drawing(pd.concat(curves), palette(study, rows)) if curves else None
