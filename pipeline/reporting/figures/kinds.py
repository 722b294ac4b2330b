"""How each kind of figure is drawn. Importing this loads seaborn.

A function gives None if it has nothing to show.
"""

from pipeline.reporting.figures import (
    calibration,
    curves,
    distributions,
    paper_plots,
    robustness_plots,
)
from pipeline.reporting.figures.sweep_plot import sweep

OF_STUDY = {
    "robustness": robustness_plots.by_severity,
    "corruptions": robustness_plots.by_corruption,
    "answer_shares": distributions.answer_shares,
    "rare_answers": distributions.rare_answers,
    "predicted_answers": distributions.predicted_answers,
    "failures": distributions.failures,
    "calibration": calibration.risk,
    "selection": curves.selection,
    "collapse": curves.collapse,
    "gms": curves.gms,
    "dlr": distributions.dlr,
    "sweep": sweep,
    "curves": curves.training_curves,
}
OF_PAPER = {"numbers": paper_plots.agreement, "effects": paper_plots.forest}
